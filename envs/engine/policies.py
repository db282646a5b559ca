"""Compiled players. A kernel calls one by its address, and so need not be compiled with it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from .bits import Card
from .cache import DiskCache
from .compiler import KernelCompiler
from .jit import HELPER_OPTIONS, intrinsic, require_compiler
from .state import STATE, Array, State

PolicyFunction = Callable[[State, int], Card]
NO_PARAMETERS = np.zeros(0, np.float32)
_SIGNATURE = numba.int64(numba.from_dtype(STATE), numba.int64)


class _MachineCode(NamedTuple):
    address: int
    owner: Any  # which keeps alive all that the code refers to


class CompiledPolicy:
    """Decorates `function(state, parameters)`, which returns a legal card for the seat to move.

    `parameters` is the address of an array that the agent keeps, such as its weights. The function
    may not allocate, and may change nothing but the state's `player_stream`. It is given the whole
    state, so it must take care to read only what its seat may know.
    """

    def __init__(self, function: PolicyFunction) -> None:
        self._function = function
        self._cache = DiskCache(function)

    @functools.cached_property
    def _compiled(self) -> _MachineCode:
        require_compiler()
        function: Any = numba.njit(pipeline_class=KernelCompiler, **HELPER_OPTIONS)(self._function)
        function._cache = self._cache  # noqa: SLF001
        function.compile(_SIGNATURE)
        [compiled] = function.overloads.values()
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        return _MachineCode(address, owner=function)

    def addresses(self, parameters: Array = NO_PARAMETERS) -> tuple[int, int]:
        """The addresses of the machine code and of `parameters`, which `call_policy` takes.

        They hold only in this process, and only while the caller keeps `parameters` alive.
        """
        return self._compiled.address, parameters.ctypes.data


@intrinsic
def call_policy(_context: Any, function: Any, state: Any, parameters: Any) -> Any:
    """The card that the policy at the address `function` chooses in this state."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address, *arguments = args
        convention = context.call_conv  # how any of numba's functions calls another
        types = _SIGNATURE.return_type, _SIGNATURE.args
        policy = builder.inttoptr(address, convention.get_function_type(*types).as_pointer())
        status, card = convention.call_function(builder, policy, *types, arguments)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return card

    return numba.int64(numba.int64, _SIGNATURE.args[0], numba.int64), generate
