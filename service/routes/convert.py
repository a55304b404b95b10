"""Other programs' files, as requests."""

from typing import Any

from fastapi import APIRouter, Request

from schemas.limits import MAX_TRACE_XML_BYTES
from service.bodies import with_body
from service.openapi import JTRACE_BODY
from service.reading.jtrace import read_parameter_file

router = APIRouter(prefix="/v1/convert", tags=["Conversion"])


@router.post("/jtrace", openapi_extra=JTRACE_BODY)
async def convert_jtrace(request: Request) -> dict[str, Any]:
    """Turn a jTRACE parameter file (`.jt`) into a request for `trace`. Nothing is stored."""
    return await with_body(request, MAX_TRACE_XML_BYTES, "Upload its lexicon as a CSV dataset.", read_parameter_file)
