"""What it runs on: the accelerator, its peak, and the pool that it may come from."""

import re

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula import tree
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Forward, Lookup, Node, Type, ceil, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Assumption, Topic, differs, file_fact
from trainbudget_batch.model.gpus.catalog import card_sizes
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.work.workload import HAS_MODEL, IS_MONEY_ONLY, for_models

ASSUMED_GPU = "H100"
CUSTOM = "custom"
GPU_OF_ALL_POOLS = file_fact("gpu_of_all_pools", Type.TEXT)

GPU = Topic.HARDWARE.text(
    "gpu",
    "The work runs on this accelerator: a name from the catalog, or custom. H100 is assumed if the file names none.",
    aliases="gpu type|gpu model|gpu name|hardware|hardware type",
    names_from="accelerators",
)
_PRECISION_FORMS = ("{}", "amp {}", "{} amp", "mixed {}", "{} mixed", "{} mixed precision", "{} true", "torch.{}")
PRECISION = Topic.HARDWARE.choice(
    "precision",
    "The precision picks the GPU's peak, and is bf16 if blank. "
    "fp16 has the same peak, unless the catalog gives another.",
    choices={
        name: "|".join(form.format(each) for each in (name, *others) for form in _PRECISION_FORMS)
        for name, others in {"bf16": ["bfloat16"], "fp16": ["float16"], "fp8": ["float8", "fp8 e4m3"]}.items()
    },
    aliases="dtype",
    default="bf16",
)
PEAK_TFLOPS = Topic.HARDWARE.number(
    "peak_tflops",
    "One GPU has this dense peak, without sparsity. Type it only for an accelerator outside the catalog.",
    naming="{} TFLOP/s",
    aliases="gpu peak|dense peak|peak throughput",
)
GPU_MEMORY_GB = Topic.MEMORY.number(
    "gpu_memory_gb",
    "One GPU has this much memory; the catalog gives it if blank. "
    "A typed size picks the card, as 40 does beside A100, or else is used as it is.",
    low=0.001,
    high=100_000,
    naming="{} GB",
    aliases="memory per gpu|vram|hbm",
)
GPU_COUNT = Topic.HARDWARE.number(
    "gpu_count",
    "One run uses this many GPUs. Without it there are no days. auto takes the cheapest count that meets the deadline.",
    keyword="auto",
    naming="{} GPUs",
    aliases="gpus|count gpus|count gpu|total gpus|ngpus|gpus used|world size|hardware count",
)
GPUS_PER_NODE = Topic.HARDWARE.number(
    "gpus_per_node",
    "A node has this many GPUs. Whole nodes are held and billed, unless the centre bills parts of a node.",
    high=100_000,
    quantity=units.GPUS,
    naming="{} GPUs a node",
    aliases="gpus per instance|gpus in instance|gpu per node|node size",
)
NODES = Topic.TIME.count(
    "nodes",
    "One run holds this many whole nodes. With gpus_per_node, it may be typed instead of gpu_count.",
    typed_label="Node count",
    naming="{} nodes",
    aliases="count nodes|nnodes",
)
SHARES_NODES = Topic.HARDWARE.choice(
    "shares_nodes",
    "With yes, runs that each need less than a node are packed side by side into nodes. It is no if blank.",
    choices={"yes": "y|true|1", "no": "n|false|0"},
    aliases="share nodes|shared nodes",
)
POOL = Topic.ALLOCATION.text(
    "pool",
    "The work runs in this pool, or if blank in any pool with its GPU. "
    "A named pool, or the only one that suits, gives gpu and gpus_per_node.",
    names_from="pools",
)
CENTRE = Topic.HARDWARE.text(
    "centre",
    "The work runs at this computing centre, from the file's centres or the catalog's. "
    "It gives the GPU, the node size, the longest job and the unit that is billed. It is the pool's if blank.",
    aliases="center|computing centre|computing center",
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


_HAS_POOL = tree.SumOver("pools", tree.one_if(tree.Each("gpu", Type.TEXT).equals(GPU.typed))) > 0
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
BF16_PEAK = Topic.HARDWARE.step(
    "bf16_peak_tflops",
    "The catalog gives the GPU this dense peak in bf16.",
    from_catalog("bf16_tflops"),
    label="bf16 peak",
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


CAUSES = ((GPU, PRECISION, PEAK_TFLOPS, POOL, CENTRE),)
ASSUMPTIONS = (Assumption(GPU, ASSUMED_GPU, GPU.absent & missing(_GPU_STATED) & missing(CENTRE) & ~IS_MONEY_ONLY),)
_NO_PEAK = HAS_MODEL & missing(PEAK_TFLOPS.typed)
RULES = (
    GPU.is_left_blank(HAS_MODEL & missing(GPU) & missing(CENTRE)),
    GPU.error(
        _NO_PEAK & given(GPU) & ~IN_CATALOG & ~GPU.equals(CUSTOM),
        f"{GPU} is not in the catalog.",
        _nearest_accelerators,
    ),
    PEAK_TFLOPS.error(
        _NO_PEAK & GPU.equals(CUSTOM), "A custom accelerator needs its dense peak. Give peak_tflops, without sparsity."
    ),
    PRECISION.error(HAS_MODEL & IN_CATALOG & missing(_CATALOG_PEAK), f"{GPU} does not offer fp8. Use bf16."),
    PEAK_TFLOPS.error(
        HAS_MODEL & differs(_CATALOG_PEAK, PEAK_TFLOPS.typed),
        f"The dense peak of {GPU} is {_CATALOG_PEAK} TFLOP/s, not {PEAK_TFLOPS.typed}. "
        "Take peak_tflops out, or write custom as the gpu to use it.",
    ),
    GPU_COUNT.is_left_blank(HAS_MODEL & ~COUNT.is_stated),
    NODES.is_left_blank(HAS_MODEL & GPU_COUNT.absent & ~COUNT.is_stated),
    NODES.error(
        given(NODES.typed) & missing(GPUS_PER_NODE) & missing(CENTRE),
        "The size of a node is never assumed. Give gpus_per_node, or gpu_count instead of nodes.",
    ),
    NODES.error(
        _IN_TYPED_NODES > GPU_COUNT.high,
        f"That makes {_IN_TYPED_NODES} GPUs, above the maximum of {GPU_COUNT.high:,}. Check that it counts nodes.",
    ),
    POOL.error(given(POOL.typed) & missing(NAMED_POOL_GPU), f"There is no pool named {POOL.typed}.", POOL.offer_names),
    GPU.error(
        given(NAMED_POOL_GPU) & ~GPU.equals(NAMED_POOL_GPU),
        f"The pool {POOL} has {NAMED_POOL_GPU}, not {GPU}. Change the gpu or the pool.",
    ),
    GPUS_PER_NODE.error(
        (GPUS_PER_NODE.typed < _POOL_NODE) | (GPUS_PER_NODE.typed > _POOL_NODE),
        f"The pool {POOL} has {_POOL_NODE} GPUs a node, not {GPUS_PER_NODE.typed}. Leave gpus_per_node blank.",
    ),
)
