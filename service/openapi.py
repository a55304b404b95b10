"""The OpenAPI document. Analyses parse their own bodies, so their types are added here, on first use."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from schemas.jobs import Problem
from schemas.registry import ANALYSES
from service.access import OPEN_PATHS
from service.errors import PROBLEM_JSON
from service.reading import read_inline
from store.packing import content_id

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary"}
_CALLBACK_URL = {
    "anyOf": [{"type": "string"}, {"type": "null"}],
    "description": "Gets a signed notice when the job ends. The operator must have listed its host.",
}

_FORM = {"schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}}
_TABLE = {"participant": ["p1", "p1"], "time": [0, 50], "looks": [0.25, 0.5]}
_JTRACE_FILE = """<parameters>
  <StringParam><name>modelInput</name><StringValue>-bark-</StringValue></StringParam>
  <DecimalParam><name>gamma.W</name><DecimalValue>0.02</DecimalValue></DecimalParam>
</parameters>"""

JTRACE_BODY: Json = {
    "requestBody": {
        "required": True,
        "content": {
            "application/xml": {"schema": {"type": "string"}, "example": _JTRACE_FILE},
            "multipart/form-data": _FORM,
        },
    }
}
UPLOAD_BODY: Json = {
    "requestBody": {
        "required": True,
        "content": {
            "text/csv": {"schema": {"type": "string"}, "example": "participant,time,looks\np1,0,0.25\np1,50,0.5\n"},
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": _FORM,
            "application/json": {
                "schema": {
                    "anyOf": [
                        {"type": "array", "items": {"type": "object"}},
                        {"type": "object", "additionalProperties": {"type": "array"}},
                    ]
                },
                "example": _TABLE,
            },
        },
    }
}


def replies(*media_types: str) -> dict[int | str, Json]:
    """Document a route whose 200 is not JSON."""
    return {200: {"content": {media_type: {} for media_type in media_types}}}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _describe_analyses(document: Json) -> None:
    schemas = document["components"]["schemas"]
    # A prefix keeps each analysis's types apart from those of the others and of the routes.
    for name, analysis in ANALYSES.items():
        references, found = models_json_schema(
            [(analysis.request, "validation"), (analysis.result, "serialization")],
            ref_template=_REFERENCE.format(model=f"{name}.{{model}}"),
        )
        schemas |= {f"{name}.{model}": schema for model, schema in found["$defs"].items()}
        request, result = references.values()
        request_schema = schemas[request["$ref"].rpartition("/")[2]]
        request_schema["properties"]["callback_url"] = _CALLBACK_URL
        body = _json(request)
        if examples := request_schema.pop("examples", None):
            body["application/json"]["example"] = examples[0]
        job = {"allOf": [{"$ref": _REFERENCE.format(model="Job")}, {"properties": {"result": result}}]}
        operation = document["paths"][f"/v1/analyses/{name}"]["post"]
        operation["requestBody"] = {"required": True, "content": body}
        operation["responses"]["200"] = {"description": "The job ended while you waited.", "content": _json(job)}


def _describe_ids(document: Json) -> None:
    ids = {
        "job_id": {"description": "The `id` in the reply to an analysis."},
        "dataset_id": {
            "description": "The `id` in the reply to an upload. This example is that of the example upload.",
            "example": content_id(read_inline(_TABLE)),
        },
    }
    for operations in document["paths"].values():
        for operation in operations.values():
            for parameter in operation.get("parameters", ()):
                parameter |= ids.get(parameter["name"], {})


def _describe_problems(document: Json) -> None:
    schemas = document["components"]["schemas"]
    problem = Problem.model_json_schema(ref_template=_REFERENCE, mode="serialization")
    schemas |= problem.pop("$defs") | {"Problem": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    content = {PROBLEM_JSON: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {
                "4XX": {"description": "The request was refused. `detail` gives the fix.", "content": content},
                "503": {"description": "The database or the broker is not answering.", "content": content},
                "507": {"description": "The server's disk is full.", "content": content},
            }
            if path not in OPEN_PATHS:
                operation["security"] = [{}, {"key": []}]


def describe(app: FastAPI) -> Json:
    if not app.openapi_schema:
        document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        _describe_analyses(document)
        _describe_ids(document)
        _describe_problems(document)
        app.openapi_schema = document
    return app.openapi_schema
