"""
Shares a kernel's work among threads that the caller provides, with no GIL on the way.

Numba's own threads would start a second OpenMP runtime beside torch's, which crashes on Apple
silicon, and they do not survive a fork. Starting each part from Python costs a tenth of a
training step, because the threads wait for the GIL.
"""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bimpm_runtime.kernels.lanes import intrinsic

_Work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@ctypes.CFUNCTYPE(None, _Work, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
def _on_pythons_threads(work: Any, job: int, count: int, _flags: int) -> None:
    helpers = [_pool(os.getpid()).submit(work, job) for _ in range(count - 1)]
    work(job)
    for helper in helpers:
        helper.result()


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor()


def address_of(function: Any) -> Any:
    return ctypes.cast(function, ctypes.c_void_p).value


class Threads(NamedTuple):
    parts: int
    # A C function like OpenMP's `GOMP_parallel`: it calls `work(job)` on that many threads.
    launcher: int = address_of(_on_pythons_threads)


THIS_THREAD = Threads(1)


@intrinsic
def in_parts(typing: Any, threads: Any, function: Any, arguments: Any) -> Any:
    """Calls `function(part, parts, *arguments)` for each part, on whichever thread is free."""
    signature = typing.resolve_function_type(function, (types.intp, types.intp, *arguments), {})

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        parts, launcher = cgutils.unpack_tuple(builder, values[0])
        # The next part to do, how many there are, whether one failed, and the arguments.
        fields = [
            parts.type(0),
            parts,
            cgutils.false_bit,
            _lent(context, builder, arguments, values[2]),
        ]
        job = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, fields))
        work = _define_work(context, builder.module, job.type, function, signature)
        word = ir.IntType(32)
        launch = ir.FunctionType(ir.VoidType(), [work.type, job.type, word, word]).as_pointer()
        with builder.if_else(builder.icmp_signed(">", parts, parts.type(1))) as (many, one):
            with many:
                count = builder.trunc(parts, word)
                builder.call(builder.inttoptr(launcher, launch), [work, job, count, word(0)])
            with one:
                builder.call(work, [job])
        # A kernel raises nothing of its own, so only an allocation can fail.
        with builder.if_then(builder.load(cgutils.gep_inbounds(builder, job, 0, 2))):
            context.call_conv.return_user_exc(builder, MemoryError, ("a kernel has no memory",))
        return context.get_dummy_value()

    return types.void(threads, function, arguments), generate


def _lent(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Its arrays without their reference counts, which the threads would contend for."""
    if isinstance(kind, types.BaseTuple):
        kinds: Any = kind
        items = zip(kinds, cgutils.unpack_tuple(builder, value, len(kinds)), strict=True)
        return context.make_tuple(builder, kind, [_lent(context, builder, *x) for x in items])
    if not isinstance(kind, types.Array):
        return value
    array = context.make_array(kind)(context, builder, value)
    array.meminfo = array.meminfo.type(None)
    return array._getvalue()


def _define_work(context: Any, module: Any, job_type: Any, function: Any, signature: Any) -> Any:
    """What each thread runs: it takes the job's next part until none is left."""
    compiled = function.dispatcher.overloads[signature.args]
    context.add_linking_libs([compiled.library])
    work = ir.Function(module, ir.FunctionType(ir.VoidType(), [job_type]), "work")
    work.linkage = "internal"
    builder = ir.IRBuilder(work.append_basic_block())
    next_part, *fixed = (cgutils.gep_inbounds(builder, work.args[0], 0, n) for n in range(4))
    parts, failed, arguments = builder.load(fixed[0]), fixed[1], builder.load(fixed[2])
    builder.branch(loop := work.append_basic_block())
    builder.position_at_end(loop)
    part = builder.atomic_rmw("add", next_part, parts.type(1), "monotonic")
    with builder.if_then(builder.icmp_signed("<", part, parts)):
        values = [part, parts, *cgutils.unpack_tuple(builder, arguments, len(signature.args) - 2)]
        status, _ = context.call_internal_no_propagate(builder, compiled.fndesc, signature, values)
        with builder.if_then(status.is_error):
            builder.store(cgutils.true_bit, failed)
        builder.branch(loop)
    builder.ret_void()
    return work
