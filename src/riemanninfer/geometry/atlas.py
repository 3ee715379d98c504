"""The atlas: one layer's manifold for a whole corpus, known at a sample of its steps, and new steps placed on it.

Everything here needs NumPy and SciPy alone. `atlas_builder` makes an atlas.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import scipy.sparse

from riemanninfer.geometry.cloud import mean_separation, smallest
from riemanninfer.geometry.field import MetricField, interpolated_field
from riemanninfer.geometry.graph import connected_neighbours, graph_distances, sparse_graph
from riemanninfer.geometry.metric import attention_metric, chord_lengths, inner_product

PARTS = frozenset({"homology", "umap", "metric", "curvature"})
NEAREST = 5
# The two large arrays. They are rounded when the atlas is built, and held in single precision, which BLAS multiplies.
HALF_PRECISION = ("basis", "landmarks")
_BLOCK = 1024


def standard_units(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre [d] and scale [d] of `states` [n, d]."""
    spread = states.std(axis=0, dtype=np.float64)
    # A feature that hardly varies among these states must not decide where every other step lies.
    scale = np.maximum(spread, np.median(spread) / 10) if np.median(spread) else np.ones_like(spread)
    return states.mean(axis=0, dtype=np.float64).astype(np.float32), scale.astype(np.float32)


def directions(states: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """`states` [n, d], standardised and scaled to length 1."""
    standard = (states.astype(np.float32) - centre) / scale
    return standard / np.maximum(np.linalg.norm(standard, axis=1, keepdims=True), 1e-12)


@dataclass(frozen=True, eq=False)
class Chart:
    """The landmarks' coordinates, metric and graph, scaled so that the mean chord between landmarks is 1 long."""

    coordinates: np.ndarray  # [n, k]
    metric: np.ndarray  # [n, k, k], positive definite
    neighbours: np.ndarray  # [n, m], the edges of a connected graph
    edge_lengths: np.ndarray  # [n, m]

    @classmethod
    def of(cls, coordinates: np.ndarray, attention: scipy.sparse.sparray | None) -> "Chart":
        """With the metric that `attention` [n, n] induces, or a flat one."""
        coordinates = coordinates.astype(np.float64)
        metric = attention_metric(coordinates, attention)
        lengths = chord_lengths(coordinates, metric)
        unit = mean_separation(lengths)
        neighbours = connected_neighbours(lengths)
        return cls(
            coordinates=(coordinates / unit).astype(np.float32),
            metric=metric.astype(np.float32),
            neighbours=neighbours.astype(np.int32),
            edge_lengths=(np.take_along_axis(lengths, neighbours, axis=1) / unit).astype(np.float32),
        )


@dataclass(frozen=True, eq=False)
class Placement:
    """Where s steps lie on an atlas. Index it as an array of steps."""

    landmarks: np.ndarray  # [s, NEAREST], nearest first
    distances: np.ndarray  # [s, NEAREST], cosine distances to them
    weights: np.ndarray  # [s, NEAREST], summing to 1
    residual: np.ndarray  # [s], the share of each state that lies off the basis
    coordinates: np.ndarray  # [s, k]
    map_coordinates: np.ndarray  # [s, 2]
    linear_coordinates: np.ndarray  # [s, k], principal components
    curvature: np.ndarray  # [s], the atlas's at that place

    def __len__(self) -> int:
        return len(self.landmarks)

    def __getitem__(self, steps: np.ndarray | slice) -> "Placement":
        return Placement(**{name: values[steps] for name, values in vars(self).items()})

    @property
    def distance(self) -> np.ndarray:
        """[s]: how far each step is from the atlas, as the mean cosine distance to its nearest landmarks."""
        return self.distances.mean(axis=1)

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """[s, ...] at the steps, from `values` [n, ...] at the landmarks."""
        return _blend(self.weights, values[self.landmarks])


@dataclass(frozen=True, eq=False)
class Atlas(Chart):
    """One layer's manifold, known at n landmarks."""

    centre: np.ndarray  # [d], of the landmarks' states
    scale: np.ndarray  # [d], their standard deviation
    basis: np.ndarray  # [d, r], the principal axes of their directions
    landmarks: np.ndarray  # [n, r], their projected states
    attended: np.ndarray  # [n, a], the landmarks nearest to the steps that each attends to most
    attention: np.ndarray  # [n, a], its mass on those steps
    curvature: np.ndarray  # [n], from 0 to 1
    map_coordinates: np.ndarray  # [n, 2], for drawing
    fixed_coordinates: np.ndarray  # [n, 3], for when homology does not choose the dimension
    diagram_h0: np.ndarray  # [features, 2], births and deaths before reduction
    diagram_h1: np.ndarray
    covering_radius: float  # of the landmarks whose homology was computed
    topology_kept: float  # from 0 to 1, by the coordinates that the atlas was built with
    umap: bool  # False if the coordinates are principal components

    def __len__(self) -> int:
        return len(self.landmarks)

    @property
    def dimension(self) -> int:
        return self.coordinates.shape[1]

    @property
    def graph(self) -> scipy.sparse.csr_array:
        """[n, n], symmetric and connected."""
        return sparse_graph(self.neighbours, self.edge_lengths)

    @property
    def field(self) -> MetricField:
        """The metric at any point of the coordinates, for curvature, geodesics and transport."""
        return interpolated_field(self.coordinates.astype(np.float64), self.metric.astype(np.float64))

    def project(self, states: np.ndarray) -> np.ndarray:
        """[s, d] -> [s, r], whose dot product with a landmark is nearly the cosine of their standardised states."""
        # The length is set before projecting, so a state that points off the basis is far from every landmark.
        return directions(states, self.centre, self.scale) @ self.basis

    def place(self, states: np.ndarray, exclude: np.ndarray | None = None) -> Placement:
        """Each of `states` [s, d] is placed among its nearest landmarks, whatever the other states are.

        Landmarks marked in `exclude` [n] are passed over, unless that leaves none.
        """
        projected = self.project(states)
        landmarks, distances = nearest_landmarks(self.landmarks, projected, NEAREST, exclude)
        weights = (distances + 1e-6) ** -2
        weights /= weights.sum(axis=1, keepdims=True)
        # The root mean square distance between landmarks is the control's unit of length.
        unit = np.sqrt(2 * self.landmarks[:, : self.dimension].var(axis=0).sum()) or 1
        return Placement(
            landmarks=landmarks,
            distances=distances,
            weights=weights,
            residual=1 - np.square(projected).sum(axis=1),
            coordinates=_blend(weights, self.coordinates[landmarks]),
            map_coordinates=_blend(weights, self.map_coordinates[landmarks]),
            linear_coordinates=projected[:, : self.dimension] / unit,
            curvature=_blend(weights, self.curvature[landmarks]),
        )

    def lengths(self, source: Placement, target: Placement) -> np.ndarray:
        """[s]: the shortest way from each `source` to its `target`, through their landmarks and along the graph.

        Steps that share a landmark may also go straight, so a step is at no distance from itself.
        """
        first = source.landmarks[:, :, None]
        last = target.landmarks[:, None, :]
        between = graph_distances(self.neighbours, self.edge_lengths, first, last)
        along = self._legs(source)[:, :, None] + between + self._legs(target)[:, None, :]
        metric = (source.interpolate(self.metric) + target.interpolate(self.metric)) / 2
        straight = _norm(metric, target.coordinates - source.coordinates)
        return np.minimum(along.min(axis=(1, 2)), np.where((first == last).any(axis=(1, 2)), straight, np.inf))

    def linear_lengths(self, source: Placement, target: Placement) -> np.ndarray:
        """[s] for the paper's control: principal components under a flat metric, whose geodesics are straight."""
        return np.linalg.norm(target.linear_coordinates - source.linear_coordinates, axis=1)

    def _legs(self, steps: Placement) -> np.ndarray:
        metric = (steps.interpolate(self.metric)[:, None] + self.metric[steps.landmarks]) / 2
        return _norm(metric, self.coordinates[steps.landmarks] - steps.coordinates[:, None])

    def without(self, parts: Collection[str]) -> "Atlas":
        """The same landmarks with some of `PARTS` taken out. Other names are ignored."""
        atlas = replace(self, curvature=np.zeros_like(self.curvature)) if "curvature" in parts else self
        if not {"homology", "umap", "metric"} & {*parts}:
            return atlas
        if "umap" in parts:
            atlas = replace(
                atlas,
                coordinates=self.landmarks[:, : self.dimension],
                map_coordinates=leading(self.landmarks, 2),
                fixed_coordinates=leading(self.landmarks, self.fixed_coordinates.shape[1]),
                umap=False,
            )
        if "metric" in parts:
            atlas = replace(atlas, attention=np.zeros_like(self.attention))
        coordinates = atlas.fixed_coordinates if "homology" in parts else atlas.coordinates
        return replace(atlas, **vars(Chart.of(coordinates, attention_matrix(atlas.attended, atlas.attention))))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """For a file: `from_arrays` gives back exactly this atlas."""
        arrays = {name: np.array(values, order="C") for name, values in vars(self).items()}
        return arrays | {name: arrays[name].astype(np.float16) for name in HALF_PRECISION}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Atlas":
        values: dict[str, Any] = {field.name: arrays[field.name] for field in fields(cls)}
        values |= {name: array.item() for name, array in values.items() if array.ndim == 0}
        return cls(**values | {name: values[name].astype(np.float32) for name in HALF_PRECISION})


def nearest_landmarks(
    landmarks: np.ndarray, projected: np.ndarray, count: int, exclude: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` of `landmarks` [n, r] nearest to each `projected` state [s, r], and their cosine distances."""
    allowed = np.arange(len(landmarks)) if exclude is None or exclude.all() else np.flatnonzero(~exclude)
    candidates = landmarks if len(allowed) == len(landmarks) else landmarks[allowed]
    indices = []
    distances = []
    for block in np.split(projected, range(_BLOCK, len(projected), _BLOCK)):
        to_all = 1 - block @ candidates.T
        columns = smallest(to_all, count)
        indices.append(allowed[columns])
        distances.append(np.take_along_axis(to_all, columns, axis=1))
    return np.concatenate(indices), np.maximum(np.concatenate(distances), 0)


def attention_matrix(attended: np.ndarray, attention: np.ndarray) -> scipy.sparse.csr_array | None:
    """Attention [n, n] between landmarks, from each one's mass [n, a] on `attended` [n, a]. None if there is none."""
    if not attention.any():
        return None
    count, width = attended.shape
    entries = attention.ravel().astype(np.float64), (np.repeat(np.arange(count), width), attended.ravel())
    return scipy.sparse.csr_array(entries, shape=(count, count))


def leading(points: np.ndarray, dimension: int) -> np.ndarray:
    """The first `dimension` coordinates of `points` [n, r], filled out with zeros."""
    return np.pad(points[:, :dimension], [(0, 0), (0, max(dimension - points.shape[1], 0))]).astype(np.float32)


def _blend(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("sm,sm...->s...", weights, values)


def _norm(metric: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(inner_product(metric, vectors, vectors), 0))
