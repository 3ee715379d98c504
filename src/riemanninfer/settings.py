"""The one model of settings behind the CLI, config files, the flows' parameters and MLflow's params."""

from os import PathLike
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from riemanninfer.errors import InputError
from riemanninfer.problems.problem import Kind

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
Part = Literal["homology", "umap", "metric", "curvature", "crossings", "potential", "slip", "neglect"]


def secretless(address: str) -> str:
    if "://" in address and ("@" in urlsplit(address).netloc or "=" in urlsplit(address).query):
        raise InputError("Addresses are logged, so a URL may hold no credentials or query: use the environment.")
    return address


class Example(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    question: str
    solution: str


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    model: str = Field(default=DEFAULT_MODEL, description="Hugging Face model id, or a folder")
    revision: str | None = Field(default=None, description="the model's branch, tag or commit")
    precision: Literal["auto", "float32", "bfloat16", "int8"] = Field(
        default="auto", description="auto is float32 on a CPU and bfloat16 on a GPU; int8 is for CPUs"
    )
    device: Literal["auto", "cpu", "cuda"] = Field(default="auto", description="auto is a GPU if there is one")
    layers: tuple[NonNegativeInt, ...] | None = Field(
        default=None,
        description="layers whose states are kept: all, or a list such as 8,16; long chains keep four by default",
    )

    samples: Annotated[int, Field(ge=1, le=256, description="chains for each question")] = 8
    max_new_tokens: PositiveInt | None = Field(
        default=None, description="where a chain is cut off and asked for its answer; 2,048, or 32,768 when thinking"
    )
    temperature: NonNegativeFloat | None = Field(default=None, description="0.7, or an endpoint's own default")
    top_p: Annotated[float, Field(gt=0, le=1)] | None = Field(
        default=None, description="share of probability that sampling keeps; by default all"
    )
    seed: Annotated[int, Field(ge=0, lt=2**31, description="seed of sampling and of UMAP")] = 0
    prompt: str | None = Field(default=None, description="your own wording, with {question} where the question goes")
    system: str | None = Field(default=None, description="a system prompt, for rows that have none of their own")
    thinking: Literal["auto", "on", "off"] = Field(
        default="auto", description="whether a model that can think does; auto is what its template does"
    )
    examples: tuple[Example, ...] | None = Field(
        default=None, description="few-shot examples, each a question and a solution"
    )
    correct_sums: bool = Field(
        default=True, description="in a sampled maths chain, put the right result in place of a wrong sum's and go on"
    )
    greedy: bool = Field(default=False, description="also decode greedily, as a baseline")
    adaptive: bool = Field(default=False, description="spend tokens only until the answer is settled")
    refine: NonNegativeInt = Field(default=0, description="times to resample from before the costliest step")
    endpoint: str | None = Field(
        default=None, description="sample from this OpenAI-compatible URL; --model reads the text"
    )
    endpoint_model: str | None = Field(default=None, description="the model to ask the endpoint for")

    metric: str | None = Field(
        default=None, description="a file from `fit`, or none; by default the one shipped for the model"
    )
    without: tuple[Part, ...] = Field(default=(), description="parts of the method to leave out, for an ablation")

    by_source: bool = Field(
        default=False, description="the nth candidate is always from the same system: learn how far to trust each"
    )

    limit: PositiveInt | None = Field(default=None, description="read only this many records")
    columns: dict[str, str] = Field(default={}, description="your column names, as question=prompt,answer=gold")
    answer_type: Kind | None = Field(default=None, description="how answers are asked for and compared")

    token_states: bool = Field(default=False, description="store every token's state too, as `extract` always does")
    attention_maps: bool = Field(default=False, description="store whole attention maps")
    pool: Literal["none", "mean", "last"] = Field(
        default="none", description="one vector for each text: the mean over its tokens, or its last token's"
    )
    truncate: bool = Field(default=False, description="cut texts that are longer than the model's context")

    homology: Annotated[int, Field(ge=0, le=2, description="highest homology dimension for `analyze`")] = 1

    workspace: str = Field(default="riemann-workspace", description="folder or URL for stores, results and reports")
    scheduler: str | None = Field(
        default=None, description="address of a Dask scheduler; by default one starts on loopback"
    )
    credentials: str | None = Field(
        default=None, description="name of a Prefect Secret block that holds environment variables"
    )
    workers: PositiveInt | None = Field(
        default=None, description="local model workers; by default one, or one for each GPU"
    )
    shard_size: PositiveInt | None = Field(
        default=None, description="records in one task; by default chosen from the data"
    )

    @field_validator("layers", "without", mode="before")
    @classmethod
    def _split_list(cls, value: Any, field: ValidationInfo) -> Any:
        if value == "all" and field.field_name == "layers":
            return ()
        return [item.strip() for item in str(value).split(",")] if isinstance(value, str | int) else value

    @field_validator("workspace", "model", "metric", mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return str(value) if isinstance(value, PathLike) else value

    @field_validator("columns", mode="before")
    @classmethod
    def _split_pairs(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not all("=" in pair for pair in value.split(",")):
            raise ValueError("write pairs such as question=prompt,answer=gold")
        return dict(pair.split("=", 1) for pair in value.split(","))

    @field_validator("prompt")
    @classmethod
    def _has_question(cls, value: str | None) -> str | None:
        if value is not None and "{question}" not in value:
            raise ValueError("it must contain {question}")
        return value

    @field_validator("endpoint", "workspace", "metric", "scheduler")
    @classmethod
    def _holds_no_secret(cls, value: str | None) -> str | None:
        return value and secretless(value)

    @model_validator(mode="after")
    def _agree(self) -> "Settings":
        if bool(self.endpoint) != bool(self.endpoint_model):
            raise ValueError("endpoint and endpoint_model go together")
        if self.endpoint and (self.adaptive or self.refine or self.greedy):
            raise ValueError("adaptive, refine and greedy steer the local model, and cannot be used with endpoint")
        return self

    @classmethod
    def parse(cls, values: dict[str, Any], source: str = "Settings") -> "Settings":
        """Validates, with one plain message in place of pydantic's."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{source}: " + "; ".join(map(_explain, error.errors()))) from None

    def replace(self, **changes: Any) -> "Settings":
        return self.parse(self.model_dump() | changes)


DEFAULTS = Settings()


def _explain(error: Any) -> str:
    from difflib import get_close_matches

    name = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        return f"{name}: {error['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    close = get_close_matches(name, Settings.model_fields, n=1)
    return f"there is no setting {name}" + (f" (did you mean {close[0]}?)" if close else "")
