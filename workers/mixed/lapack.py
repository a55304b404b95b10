"""The BLAS and LAPACK routines that kernels need and numba does not offer.

Each takes Fortran's arguments as one tuple and returns the last, which for LAPACK is the status. They are bound by
symbol name, which unlike a pointer lets the kernels be cached. Fortran sees a C-ordered array transposed, so its
upper triangle is our lower one.
"""

from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

UPPER, RIGHT, LEFT, PLAIN, TRANSPOSED = (ord(letter) for letter in "URLNT")


def _bind(library: str, name: str) -> Any:
    symbol = f"timecourse_{name}"
    binding.add_symbol(symbol, extending.get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointers = []
        for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True):
            if isinstance(kind, types.Array):
                pointers.append(context.make_array(kind)(context, builder, value).data)
            else:
                scalar = value if isinstance(kind, types.Float) else context.cast(builder, value, kind, types.int32)
                pointers.append(cgutils.alloca_once_value(builder, scalar))
        routine = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        arguments = [builder.bitcast(pointer, cgutils.voidptr_t) for pointer in pointers]
        builder.call(cgutils.get_or_insert_function(builder.module, routine, symbol), arguments)
        return builder.load(pointers[-1])

    return extending.intrinsic(lambda _, arguments: (types.int32(arguments), generate))


dpotrf = _bind("lapack", "dpotrf")
dpotri = _bind("lapack", "dpotri")
dsymm = _bind("blas", "dsymm")
dsyrk = _bind("blas", "dsyrk")
dtrsm = _bind("blas", "dtrsm")
