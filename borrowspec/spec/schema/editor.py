"""The JSON Schema of a file, for editors. It checks keys and shapes; ranges and names are left to the loader."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from borrowspec.spec.library import built_in, read_structure
from borrowspec.spec.schema.base import FORMAT, Keys
from borrowspec.spec.schema.data import DataKeys
from borrowspec.spec.schema.protocols import SubstudyDataKeys
from borrowspec.spec.schema.spec import SpecKeys

_NUMBER = ["number", "string"]


class _ForEditors(GenerateJsonSchema):
    """Describes what a user may type, where that differs from what the classes hold."""

    def normalize_name(self, name: str) -> str:
        return super().normalize_name(name).removesuffix("Keys")

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """The loader reads every scalar as text, so a study may be named 2019."""
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """An optional key may be left out, but not left empty."""
        inner: Any = schema["schema"]
        while inner["type"] in ("function-wrap", "function-before"):
            inner = inner["schema"]
        if inner["type"] == "nullable":
            return self.generate_inner(inner["schema"])
        return super().default_schema(schema)

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """Adds the choices among keys, and the short forms."""
        model = schema["cls"]
        result = super().model_schema(schema)
        if model is DataKeys:
            result = self._with_own_names(result)
        if model is SpecKeys:
            _add_short_groups(result["properties"]["groups"])
        result["title"] = self.normalize_name(model.__name__)
        result.pop("description", None)
        if model.exactly_one:
            result["oneOf"] = [{"required": list(keys)} for keys in model.exactly_one]
        if model.short_for:
            result["type"] = ["object", "string"]
        if model.switches:
            return {"anyOf": [result, *({"const": word} for word in model.switches)]}
        return result

    def _with_own_names(self, data: JsonSchemaValue) -> JsonSchemaValue:
        """Data may stand under the name of any arm or group. Which names there are is left to the loader."""
        SubstudyDataKeys.model_rebuild()
        entry = self.generate_inner(SubstudyDataKeys.__pydantic_core_schema__)
        data["properties"]["treatment"]["anyOf"].append(entry)
        return data | {"additionalProperties": entry}


def _add_short_groups(groups: JsonSchemaValue) -> None:
    """A group that sets no constant may have no value, or stand in a list."""
    groups |= {"type": ["object", "array"], "items": {"type": _NUMBER}}
    groups["additionalProperties"]["type"] = ["object", "null"]


def _add_structures(use: JsonSchemaValue, prior: JsonSchemaValue) -> None:
    """Completes the built-in names, and for each its inputs."""
    library = {name: read_structure(path) for name, path in built_in().items()}
    names = [{"const": name, "description": definition.description} for name, definition in library.items()]
    use["properties"]["use"] |= {"anyOf": [*names, {"pattern": r"\.\w+$"}, {"pattern": "-"}]}
    use["allOf"] = []
    for name, definition in library.items():
        inputs = {
            key: (prior if entry.kind == "prior" else {"type": _NUMBER}) | {"description": entry.description}
            for key, entry in (definition.inputs or {}).items()
        }
        given = {"with": {"properties": inputs, "additionalProperties": False}}
        use["allOf"].append({"if": {"properties": {"use": {"const": name}}}, "then": {"properties": given}})


def json_schema(model: type[Keys], kind: str) -> JsonSchemaValue:
    """The schema of one kind of file, such as a spec."""
    schema = model.model_json_schema(schema_generator=_ForEditors)
    if version := schema["properties"].get("borrowspec"):
        version["enum"] = [FORMAT, str(FORMAT)]
    if use := schema.get("$defs", {}).get("StructureUse"):
        _add_structures(use, {"$ref": "#/$defs/Prior"})
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": f"borrowspec {kind}"}
