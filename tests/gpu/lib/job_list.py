"""The ordinary jobs, with their budgets and their targets on an H100."""

from typing import NamedTuple, Optional

GIB = 1 << 30
PYTORCH, JAX, PAGED = {"preset": "pytorch"}, {"preset": "jax"}, {"placement": "paged"}
FITS_TARGET = 1.02


class Target(NamedTuple):
    """At most so many times a yardstick: `ms`, `native`, `peer`, `floor`, `link` or `JOB/PHASE`."""

    most: float
    of: str


class Job(NamedTuple):
    name: str
    command: str
    policy: dict
    footprint: float
    budget: float
    # The targets of each phase, in the order in which they run.
    phases: dict
    # The arguments with which the job uses its framework's own offloading.
    peer: Optional[str] = None
    variables: Optional[dict] = None
    # For a job of which two native runs differ.
    tolerance: float = 0


def own_job(name, command, policy, footprint):
    return Job(name, command, policy, footprint, footprint / 1.5, {"step": [Target(2, "floor")]})


def with_allocator(name, setting):
    return FINETUNE._replace(
        name=f"finetune-{name}",
        phases={"step": [Target(1.2, "finetune/step")]},
        peer=None,
        variables={"PYTORCH_CUDA_ALLOC_CONF": setting},
    )


FINETUNE = Job(
    "finetune",
    "finetune.py",
    PYTORCH,
    27.4 * GIB,
    17 * GIB,
    {"step": [Target(600, "ms")]},
    peer="offload",
    tolerance=1e-3,
)
JOBS = [
    Job(
        "serve",
        "serve.py",
        PYTORCH,
        15.9 * GIB,
        10.7 * GIB,
        {"prefill": [Target(1.1, "native")], "token": [Target(125, "ms")]},
        peer="{budget}",
    ),
    Job(
        "graph",
        "graph_prefill.py",
        PYTORCH,
        15.35 * GIB,
        10.3 * GIB,
        {"eager": [], "replay": [Target(150, "ms"), Target(1.1, "graph/eager")]},
    ),
    FINETUNE,
    with_allocator("async", "backend:cudaMallocAsync"),
    with_allocator("expandable", "expandable_segments:True"),
    # XLA picks its kernels by timing them.
    Job(
        "jax",
        "jax_training.py",
        JAX,
        11.5 * GIB,
        7.5 * GIB,
        {"step": [Target(300, "ms")]},
        tolerance=1e-4,
    ),
    Job("cg", "conjugate_gradients.py", PAGED, 3.8 * GIB, 2.3 * GIB, {"step": [Target(37, "ms")]}),
    own_job("experts", "experts.py", PYTORCH, 5.35 * GIB),
    own_job("diffusion", "diffusion.py", PYTORCH, 3.3 * GIB),
    own_job("maxwell", "maxwell", PAGED, 2.68 * GIB),
]
