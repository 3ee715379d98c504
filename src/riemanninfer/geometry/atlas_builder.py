"""Building one layer's atlas from sampled steps: homology, UMAP, the metric, curvature and the graph."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from riemanninfer.geometry.atlas import (
    Atlas,
    Chart,
    attention_matrix,
    directions,
    leading,
    nearest_landmarks,
    standard_units,
)
from riemanninfer.geometry.cloud import pairwise_distances
from riemanninfer.geometry.entropy import entropy_curvature
from riemanninfer.geometry.reduction import DIMENSIONS, FIXED_DIMENSION, reduce_dimension

RANK = 256
HOMOLOGY_POINTS = 128
# With fewer, UMAP's 15 neighbours are a large part of the cloud and no longer local, and PCA takes its place.
UMAP_LANDMARKS = 150


@dataclass(frozen=True)
class LandmarkSteps:
    """n steps at one layer, in random order, and the a steps of its own chain that each attends to most."""

    states: np.ndarray  # [n, d]
    entropy: np.ndarray  # [n], normalised. NaN in a layer without attention
    attended: np.ndarray  # [n, a, d], those steps' states
    attention: np.ndarray  # [n, a], the mass on them

    def __post_init__(self) -> None:
        shapes = [values.shape for values in vars(self).values()]
        count = len(self.states)
        if count == 0 or shapes[1:3] != [(count,), (count, *self.attention.shape[1:], *self.states.shape[1:])]:
            raise ValueError(f"Expected shapes [n, d], [n], [n, a, d] and [n, a] with n > 0, not {shapes}")
        for name in ("states", "attended", "attention"):
            if not np.isfinite(getattr(self, name)).all():
                raise ValueError(f"Some values of {name} are not finite")


def build_atlas(steps: LandmarkSteps, *, seed: int, without: Collection[str] = ()) -> Atlas:
    """The atlas whose landmarks are `steps`, in their order, less any of `atlas.PARTS` that `without` names."""
    from sklearn.utils.extmath import randomized_svd

    centre, scale = standard_units(steps.states)
    unit_states = directions(steps.states, centre, scale)
    _, _, axes = randomized_svd(
        unit_states, min(RANK, *unit_states.shape), n_iter=1, power_iteration_normalizer="none", random_state=seed
    )
    basis = _rounded(axes.T)
    landmarks = _rounded(unit_states @ basis)

    # Steps of different chains never attend to each other, so a step that is attended to stands at its landmark.
    targets = directions(steps.attended.reshape(-1, len(centre)), centre, scale) @ basis
    attended = nearest_landmarks(landmarks, targets, 1)[0].reshape(steps.attention.shape).astype(np.int32)
    attention = np.maximum(steps.attention, 0).astype(np.float32) * ("metric" not in without)

    umap = "umap" not in without and len(landmarks) >= UMAP_LANDMARKS
    reduced = reduce_dimension(
        pairwise_distances(landmarks),
        seed=seed,
        method="umap" if umap else "pca",
        dimensions=(FIXED_DIMENSION,) if "homology" in without else DIMENSIONS,
        components=landmarks,
        homology_points=HOMOLOGY_POINTS,
    )
    curvature = np.nan_to_num(entropy_curvature(steps.entropy.clip(0, 1))) * ("curvature" not in without)
    return Atlas(
        **vars(Chart.of(reduced.coordinates, attention_matrix(attended, attention))),
        centre=centre,
        scale=scale,
        basis=basis,
        landmarks=landmarks,
        attended=attended,
        attention=attention,
        curvature=curvature.astype(np.float32),
        map_coordinates=leading(reduced.layouts.get(2, reduced.coordinates), 2),
        fixed_coordinates=leading(reduced.layouts.get(FIXED_DIMENSION, reduced.coordinates), FIXED_DIMENSION),
        diagram_h0=reduced.diagrams[0].astype(np.float32),
        diagram_h1=reduced.diagrams[1].astype(np.float32),
        covering_radius=reduced.covering_radius,
        topology_kept=reduced.topology_kept,
        umap=umap,
    )


def _rounded(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float16).astype(np.float32, order="C")
