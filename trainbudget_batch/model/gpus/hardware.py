"""What it runs on: the accelerator, its peak, and the pool that it may come from."""

import re

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import (
    Each,
    Forward,
    Lookup,
    Node,
    SumOver,
    Type,
    ceil,
    first_of,
    given,
    missing,
    one_if,
    when,
)
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Number, Step, Text, Topic, file_fact
from trainbudget_batch.model.gpus.catalog import card_sizes
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import Assumption, Rule, differs, error, left_blank
from trainbudget_batch.model.work.workload import HAS_MODEL, IS_MONEY_ONLY, for_models

ASSUMED_GPU = "H100"
CUSTOM = "custom"
GPU_OF_ALL_POOLS = file_fact("gpu_of_all_pools", Type.TEXT)

GPU = Text(
    "gpu",
    label="GPU",
    topic=Topic.HARDWARE,
    meaning="A name from the catalog, or custom. H100 is assumed if the file names none.",
    headers="gpu type|gpu model|gpu name|hardware|hardware type",
    names_from="accelerators",
)
_PRECISION_FORMS = ("{}", "amp {}", "{} amp", "mixed {}", "{} mixed", "{} mixed precision", "{} true", "torch.{}")
PRECISION = Choice(
    "precision",
    label="Precision",
    topic=Topic.HARDWARE,
    meaning="Picks the peak. bf16 if blank. fp16 has the same peak, unless the catalog gives another.",
    choices={
        name: "|".join(form.format(each) for each in (name, *others) for form in _PRECISION_FORMS)
        for name, others in {"bf16": ["bfloat16"], "fp16": ["float16"], "fp8": ["float8", "fp8 e4m3"]}.items()
    },
    headers="dtype",
    default="bf16",
)
PEAK_TFLOPS = Number(
    "peak_tflops",
    label="Peak",
    topic=Topic.HARDWARE,
    meaning="The dense peak of one GPU, without sparsity. Type it only for an accelerator outside the catalog.",
    low=0.001,
    high=100_000,
    quantity=units.TFLOPS,
    naming="{} TFLOP/s",
    headers="gpu peak|dense peak|peak throughput",
)
GPU_MEMORY_GB = Number(
    "gpu_memory_gb",
    label="GPU memory",
    topic=Topic.MEMORY,
    meaning="The catalog's if blank. A typed size picks the card, as 40 does beside A100, or else is used as it is.",
    low=0.001,
    high=100_000,
    quantity=units.GIGABYTES,
    naming="{} GB",
    headers="memory per gpu|vram|hbm",
)
GPU_COUNT = Number(
    "gpu_count",
    label="GPU count",
    topic=Topic.HARDWARE,
    meaning="GPUs that one run uses. Without it there are no days. "
    "auto takes the cheapest count that meets the deadline.",
    keyword="auto",
    low=1,
    high=1_000_000,
    quantity=units.GPUS,
    display=Display.WHOLE,
    naming="{} GPUs",
    headers="gpus|count gpus|count gpu|total gpus|ngpus|gpus used|world size|hardware count",
)
GPUS_PER_NODE = Number(
    "gpus_per_node",
    label="GPUs per node",
    topic=Topic.HARDWARE,
    meaning="Whole nodes are held and billed, unless the centre bills parts of a node.",
    low=1,
    high=100_000,
    quantity=units.GPUS,
    display=Display.WHOLE,
    naming="{} GPUs a node",
    headers="gpus per instance|gpus in instance|gpu per node|node size",
)
NODES = Number(
    "nodes",
    label="Nodes",
    typed_label="Node count",
    topic=Topic.TIME,
    meaning="Whole nodes that one run holds. They may be typed instead of gpu_count, with gpus_per_node.",
    low=1,
    high=1_000_000,
    display=Display.WHOLE,
    naming="{} nodes",
    headers="count nodes|nnodes",
)
SHARES_NODES = Choice(
    "shares_nodes",
    label="Shares nodes",
    topic=Topic.HARDWARE,
    meaning="yes: runs that each need less than a node are packed side by side into nodes. no if blank.",
    choices={"yes": "y|true|1", "no": "n|false|0"},
    headers="share nodes|shared nodes",
)
POOL = Text(
    "pool",
    label="Pool",
    topic=Topic.ALLOCATION,
    meaning="If blank, any pool with the scenario's GPU. A named pool, or the only one that suits, "
    "gives gpu and gpus_per_node.",
    names_from="pools",
)
CENTRE = Text(
    "centre",
    label="Centre",
    topic=Topic.HARDWARE,
    meaning="A row of the file's centres, or else of the catalog's. It gives the GPU, the node size, the longest job "
    "and the unit that is billed. The pool's if blank.",
    headers="center|computing centre|computing center",
    names_from="centres",
)
GIVEN_BY_CENTRE = (GPU, GPUS_PER_NODE, PEAK_TFLOPS, GPU_MEMORY_GB)

_IN_TYPED_NODES = NODES.typed * GPUS_PER_NODE
TYPED_COUNT = first_of(GPU_COUNT.typed, _IN_TYPED_NODES)
# 60 GPUs and 8 nodes of 8 agree, since the last node is held whole.
_FILLS_TYPED_NODES = ceil(GPU_COUNT.typed / GPUS_PER_NODE).equals(NODES.typed)
CHEAPEST_COUNT = Forward("cheapest_count")
COUNT = OneOf(GPU_COUNT, {NODES: when(_FILLS_TYPED_NODES, GPU_COUNT.typed, _IN_TYPED_NODES)}, keyword=CHEAPEST_COUNT)
NODES.used_as(ceil(GPU_COUNT / GPUS_PER_NODE))


def from_catalog(column: str) -> Node:
    return Lookup("accelerators", column, {"name": GPU})


def from_pool(column: str) -> Node:
    return Lookup("pools", column, {"name": POOL})


def from_centre(column: str, type: Type = Type.NUMBER) -> Node:
    return Lookup("centres", column, {"name": CENTRE}, type)


NAMED_CENTRE_GPU = Lookup("centres", "gpu", {"name": CENTRE.typed}, Type.TEXT)
NAMED_POOL_GPU = Lookup("pools", "gpu", {"name": POOL.typed}, Type.TEXT)
_POOL_NODE = from_pool("gpus_per_node")
_POOL_GPUS = first_of(from_pool("ramp_most_gpus"), from_pool("gpu_count"), from_pool("nodes") * _POOL_NODE)
POOL_SIZE = when(_POOL_GPUS > 0, _POOL_GPUS - first_of(from_pool("spare_gpus"), 0))
"""Without spares, and at the top of any ramp. Null for a pool whose size is auto."""


def _card_of_typed_size(*, is_other_card: bool) -> Node:
    """Null unless the typed GPU and memory size are those of a card in the catalog."""
    return first_of(
        *(
            when(GPU.typed.equals(name) & GPU_MEMORY_GB.typed.equals(size), card)
            for (name, size), card in card_sizes().items()
            if (card != name) == is_other_card
        )
    )


_HAS_POOL = SumOver("pools", one_if(Each("gpu", Type.TEXT).equals(GPU.typed))) > 0
_GPU_STATED = first_of(
    NAMED_CENTRE_GPU,
    when(~_HAS_POOL, _card_of_typed_size(is_other_card=True)),
    GPU.typed,
    NAMED_POOL_GPU,
    GPU_OF_ALL_POOLS,
    when(given(PEAK_TFLOPS.typed), CUSTOM),
)
GPU.used_as(when(~IS_MONEY_ONLY, first_of(_GPU_STATED, when(GPU.absent, ASSUMED_GPU))))
STATED_POOL = first_of(POOL.typed, Lookup("pools", "name", {"centre": CENTRE.typed}, Type.TEXT))
POOL.used_as(first_of(STATED_POOL, Lookup("pools", "name", {"gpu": GPU}, Type.TEXT)))
POOL_CENTRE = when(
    given(POOL),
    Lookup("pools", "centre", {"name": POOL}, Type.TEXT),
    Lookup("largest_pools", "centre", {"gpu": GPU}, Type.TEXT),
)
CENTRE.used_as(when(~IS_MONEY_ONLY, first_of(CENTRE.typed, POOL_CENTRE)))
BILLS_WHOLE_NODES = ~from_centre("whole_nodes", Type.TEXT).equals("no")
LISTED_NODE_SIZE = Forward("listed_node_size")
GPUS_PER_NODE.used_as(first_of(GPUS_PER_NODE.typed, from_centre("gpus_per_node"), _POOL_NODE, LISTED_NODE_SIZE))
BILLED_NODE_SIZE = when(BILLS_WHOLE_NODES, GPUS_PER_NODE)
_IS_NOMINAL_SIZE = given(_card_of_typed_size(is_other_card=False))
GPU_MEMORY_GB.used_as(first_of(when(~_IS_NOMINAL_SIZE, GPU_MEMORY_GB.typed), from_catalog("memory_gb")))

IS_FP8 = PRECISION.equals("fp8")
BF16_PEAK = Step(
    "bf16_peak_tflops",
    label="bf16 peak",
    topic=Topic.HARDWARE,
    formula=from_catalog("bf16_tflops"),
    meaning="From the catalog.",
    unit="TFLOP/s",
    display=Display.EXACT,
)
IN_CATALOG = given(BF16_PEAK)
_FP16_PEAK = when(PRECISION.equals("fp16"), from_catalog("fp16_tflops"))
_CATALOG_PEAK = when(IS_FP8, from_catalog("fp8_tflops"), first_of(_FP16_PEAK, BF16_PEAK))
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


CAUSES = ((GPU, PRECISION, PEAK_TFLOPS, POOL, CENTRE),)
ASSUMPTIONS = (Assumption(GPU, ASSUMED_GPU, GPU.absent & missing(_GPU_STATED) & missing(CENTRE) & ~IS_MONEY_ONLY),)
_NO_PEAK = HAS_MODEL & missing(PEAK_TFLOPS.typed)
RULES = (
    left_blank(GPU, HAS_MODEL & missing(GPU) & missing(CENTRE)),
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
    error(
        PEAK_TFLOPS,
        HAS_MODEL & differs(_CATALOG_PEAK, PEAK_TFLOPS.typed),
        "The dense peak of {} is {} TFLOP/s, not {}. Take peak_tflops out, or write custom as the gpu to use it.",
        GPU,
        _CATALOG_PEAK,
        PEAK_TFLOPS.typed,
    ),
    left_blank(GPU_COUNT, HAS_MODEL & ~COUNT.is_stated),
    left_blank(NODES, HAS_MODEL & GPU_COUNT.absent & ~COUNT.is_stated),
    error(
        NODES,
        given(NODES.typed) & missing(GPUS_PER_NODE) & missing(CENTRE),
        "The size of a node is never assumed. Give gpus_per_node, or gpu_count instead of nodes.",
    ),
    error(
        NODES,
        _IN_TYPED_NODES > GPU_COUNT.high,
        f"That makes {{}} GPUs, above the maximum of {GPU_COUNT.high:,}. Check that it counts nodes.",
        _IN_TYPED_NODES,
    ),
    Rule(
        POOL,
        "error",
        given(POOL.typed) & missing(NAMED_POOL_GPU),
        "There is no pool named {}.",
        (POOL.typed,),
        _nearest_pools,
    ),
    error(
        GPU,
        given(NAMED_POOL_GPU) & ~GPU.equals(NAMED_POOL_GPU),
        "The pool {} has {}, not {}. Change the gpu or the pool.",
        POOL,
        NAMED_POOL_GPU,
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
