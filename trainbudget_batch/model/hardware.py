"""What it runs on: the accelerator, its peak, and the pool that it may come from."""

import re

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Lookup, Node, Type, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Number, Step, Text, Topic, file_fact
from trainbudget_batch.model.rules import Assumption, Rule, differs, error, left_blank, warning
from trainbudget_batch.model.workload import HAS_MODEL, for_models

ASSUMED_GPU = "H100"
CUSTOM = "custom"
GPU_OF_ALL_POOLS = file_fact("gpu_of_all_pools", Type.TEXT)

GPU = Text(
    "gpu",
    "GPU",
    Topic.HARDWARE,
    "A name from the catalog, or custom. H100 is assumed if the file names none.",
    headers="gpu type|gpu model|gpu name|hardware|hardware type",
    names_from="accelerators",
)
PRECISION = Choice(
    "precision",
    "Precision",
    Topic.HARDWARE,
    "Picks the peak. fp16 has that of bf16, which is taken if blank.",
    {"bf16": "bfloat16", "fp16": "float16", "fp8": "float8"},
    headers="dtype",
    default="bf16",
)
PEAK_TFLOPS = Number(
    "peak_tflops",
    "Peak",
    Topic.HARDWARE,
    "The dense peak of one GPU, without sparsity. Type it only for an accelerator outside the catalog.",
    0.001,
    100_000,
    quantity=units.TFLOPS,
    naming="{} TFLOP/s",
    headers="gpu peak|dense peak|peak throughput",
)
GPU_COUNT = Number(
    "gpu_count",
    "GPU count",
    Topic.HARDWARE,
    "GPUs that one run uses. Without it there are no days.",
    1,
    1_000_000,
    quantity=units.GPUS,
    display=Display.WHOLE,
    naming="{} GPUs",
    headers="gpus|count gpus|count gpu|total gpus|ngpus|gpus used|world size|hardware count",
)
GPUS_PER_NODE = Number(
    "gpus_per_node",
    "GPUs per node",
    Topic.HARDWARE,
    "Whole nodes are held and billed.",
    1,
    100_000,
    quantity=units.GPUS,
    display=Display.WHOLE,
    naming="{} GPUs a node",
    headers="gpu per node|node size",
)
POOL = Text(
    "pool",
    "Pool",
    Topic.ALLOCATION,
    "If blank, any pool with the scenario's GPU. A named pool, or the only one that suits, "
    "gives gpu and gpus_per_node.",
    names_from="pools",
)


def from_catalog(column: str) -> Node:
    return Lookup("accelerators", column, {"name": GPU})


_NAMED_POOL_GPU = Lookup("pools", "gpu", {"name": POOL.typed}, Type.TEXT)
_POOL_NODE = Lookup("pools", "gpus_per_node", {"name": POOL})
_GPU_STATED = first_of(GPU.typed, _NAMED_POOL_GPU, GPU_OF_ALL_POOLS, when(given(PEAK_TFLOPS.typed), CUSTOM))
GPU.used_as(first_of(_GPU_STATED, when(GPU.absent, ASSUMED_GPU)))
POOL.used_as(first_of(POOL.typed, Lookup("pools", "name", {"gpu": GPU}, Type.TEXT)))
GPUS_PER_NODE.used_as(first_of(GPUS_PER_NODE.typed, _POOL_NODE))

IS_FP8 = PRECISION.equals("fp8")
BF16_PEAK = Step(
    "bf16_peak_tflops",
    "bf16 peak",
    Topic.HARDWARE,
    from_catalog("bf16_tflops"),
    "From the catalog.",
    unit="TFLOP/s",
    display=Display.EXACT,
)
IN_CATALOG = given(BF16_PEAK)
_CATALOG_PEAK = when(IS_FP8, from_catalog("fp8_tflops"), BF16_PEAK)
PEAK_TFLOPS.used_as(for_models(first_of(_CATALOG_PEAK, when(~IN_CATALOG, PEAK_TFLOPS.typed))))


def _nearest_accelerators(typed: str, tables: Tables) -> str:
    if node := re.fullmatch(r"(\d+) ?[x×] ?(.+)|(.+?) ?[x×] ?(\d+)", typed, re.IGNORECASE):
        name, count = node[2] or node[3], node[1] or node[4]
        if int(count[:9]) <= 72:
            return f" For a node, write {name} here and {count} as gpus_per_node, and give the price of one GPU."
    offer = offer_nearest(typed, tables["accelerators"]["name"], "`trainbudget catalog` lists the names.")
    return f"{offer} For other hardware, give peak_tflops."


def _nearest_pools(typed: str, tables: Tables) -> str:
    names = tables["pools"]["name"]
    return offer_nearest(typed, names, f"The pools are {', '.join(names)}." if len(names) else "The file has no pools.")


ASSUMPTIONS = (Assumption(GPU, ASSUMED_GPU, GPU.absent & missing(_GPU_STATED)),)
_NO_PEAK = HAS_MODEL & missing(PEAK_TFLOPS.typed)
RULES = (
    left_blank(GPU, HAS_MODEL & missing(GPU)),
    Rule(
        GPU,
        "error",
        _NO_PEAK & given(GPU) & ~IN_CATALOG & ~GPU.equals(CUSTOM),
        "{} is not in the catalog.",
        (GPU,),
        _nearest_accelerators,
    ),
    error(
        PEAK_TFLOPS,
        _NO_PEAK & GPU.equals(CUSTOM),
        "A custom accelerator needs its dense peak. Give peak_tflops, without sparsity.",
    ),
    error(PRECISION, HAS_MODEL & IN_CATALOG & missing(_CATALOG_PEAK), "{} does not offer fp8. Use bf16.", GPU),
    warning(
        PEAK_TFLOPS,
        HAS_MODEL & differs(_CATALOG_PEAK, PEAK_TFLOPS.typed),
        "The catalog's {} TFLOP/s for {} counts, not the typed {}. To use yours, write custom as the gpu.",
        _CATALOG_PEAK,
        GPU,
        PEAK_TFLOPS.typed,
    ),
    left_blank(GPU_COUNT, HAS_MODEL & missing(GPU_COUNT)),
    Rule(
        POOL,
        "error",
        given(POOL.typed) & missing(_NAMED_POOL_GPU),
        "There is no pool named {}.",
        (POOL.typed,),
        _nearest_pools,
    ),
    error(
        GPU,
        given(_NAMED_POOL_GPU) & ~GPU.equals(_NAMED_POOL_GPU),
        "The pool {} has {}, not {}. Change the gpu or the pool.",
        POOL,
        _NAMED_POOL_GPU,
        GPU,
    ),
    error(
        GPUS_PER_NODE,
        (GPUS_PER_NODE.typed < _POOL_NODE) | (GPUS_PER_NODE.typed > _POOL_NODE),
        "The pool {} has {} GPUs a node, not {}. Leave gpus_per_node blank.",
        POOL,
        _POOL_NODE,
        GPUS_PER_NODE.typed,
    ),
)
