"""The CPU that kernels are compiled for: its vector width and its instruction-set levels."""

from typing import Any, NamedTuple

from llvmlite import binding
from numba import config
from numba.core.registry import cpu_target

_PROBE = """
define <16 x float> @probe(<16 x float> %x) {
    %sum = fadd <16 x float> %x, %x
    ret <16 x float> %sum
}
"""
_V3_FEATURES = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sse4.2 xsave"
_V4_FEATURES = f"{_V3_FEATURES} avx512bw avx512cd avx512dq avx512f avx512vl"


class InstructionSetLevel(NamedTuple):
    """An instruction set for which a wheel carries compiled kernels."""

    cpu_name: str
    features: str
    vector_bytes: int

    @property
    def feature_flags(self) -> str:
        """The value of ``NUMBA_CPU_FEATURES`` that selects this level."""
        return ",".join(f"+{feature}" for feature in self.features.split())


# In order of preference. Consensus counts bits, which the first level does in vectors.
LEVELS = (
    InstructionSetLevel("x86-64-v4", f"{_V4_FEATURES} avx512vpopcntdq", 64),
    InstructionSetLevel("x86-64-v4", _V4_FEATURES, 64),
    InstructionSetLevel("x86-64-v3", _V3_FEATURES, 32),
)

_CONFIG: Any = config
TRIPLE, CPU_NAME, FEATURE_FLAGS = cpu_target.target_context.codegen().magic_tuple()
_FLAGS = FEATURE_FLAGS.split(",")


def _find_vector_bytes() -> int:
    if _CONFIG.CPU_NAME is None:
        return 64 if "+avx512f" in _FLAGS else 32 if "+avx" in _FLAGS else 16
    # A CPU's name implies features that only LLVM knows, so see which registers it uses.
    flags = _CONFIG.CPU_FEATURES or ",".join(flag for flag in _FLAGS if flag.startswith("-"))
    machine = binding.Target.from_triple(TRIPLE).create_target_machine(CPU_NAME, flags)
    assembly = machine.emit_assembly(binding.parse_assembly(_PROBE))
    return 64 if "zmm" in assembly else 32 if "ymm" in assembly else 16


VECTOR_BYTES = _find_vector_bytes()


def _is_supported(level: InstructionSetLevel) -> bool:
    implied = {"x86-64-v3": _V3_FEATURES, "x86-64-v4": _V4_FEATURES}.get(CPU_NAME, "").split()
    return level.vector_bytes == VECTOR_BYTES and all(
        f"+{feature}" in _FLAGS or (feature in implied and f"-{feature}" not in _FLAGS)
        for feature in level.features.split()
    )


def _describe_target(cpu_name: str, feature_flags: str) -> str:
    return f"{TRIPLE} {cpu_name} {feature_flags} {VECTOR_BYTES}"


TARGET = _describe_target(CPU_NAME, FEATURE_FLAGS)
PRECOMPILED_TARGETS = [
    _describe_target(level.cpu_name, level.feature_flags)
    for level in LEVELS
    if _is_supported(level)
]
