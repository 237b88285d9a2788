"""Holding requests and replies to GitHub's published OpenAPI description. `.ci/forges` installs it."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from jsonschema import Draft4Validator, ValidationError, validators

from tests.support import missing

FILE = Path(__file__).parents[2] / ".clients" / "github-openapi.json"
JSON = "application/json"


def _nullable_type(validator, kind, instance, schema):
    if not (instance is None and schema.get("nullable")):
        yield from Draft4Validator.VALIDATORS["type"](validator, kind, instance, schema)


def _nullable_enum(validator, values, instance, schema):
    if not (instance is None and schema.get("nullable")):
        yield from Draft4Validator.VALIDATORS["enum"](validator, values, instance, schema)


# A schema of OpenAPI 3.0 is one of draft 4, with `nullable` in place of the type null.
_Validator = validators.extend(Draft4Validator, {"type": _nullable_type, "enum": _nullable_enum})


class Description:
    def __init__(self):
        if not FILE.exists():
            missing("GitHub's OpenAPI description is not installed: run `.ci/forges`")
        self.document = json.loads(FILE.read_bytes())
        self._root = _Validator(self.document)

    def resolve(self, node):
        while "$ref" in node:
            _, section, kind, name = node["$ref"].split("/")
            node = self.document[section][kind][name]
        return node

    def operation(self, method, path):
        """The operation at this path, and the path's parameters. A fixed segment wins over a parameter."""
        for template in sorted(self.document["paths"], key=lambda each: each.count("{")):
            if template.count("/") == path.count("/") and method.lower() in self.document["paths"][template]:
                pattern = re.sub(r"\{([\w-]+)\}", lambda name: f"(?P<{name[1].replace('-', '_')}>[^/]+)", template)
                if match := re.fullmatch(pattern, path):
                    values = {name: unquote(value) for name, value in match.groupdict().items()}
                    return self.document["paths"][template][method.lower()], values
        raise ValidationError(f"GitHub has no {method} {path}")

    def check_request(self, operation, parameters, body):
        """Stricter than the description: a parameter or a field that it does not name is an error."""
        described = {each["name"]: each for each in map(self.resolve, operation.get("parameters", ()))}
        required = {name for name, each in described.items() if each.get("required")}
        if not required <= parameters.keys() <= described.keys():
            raise ValidationError(f"{operation['operationId']} does not take {sorted(parameters)}")
        for name, text in parameters.items():
            schema = self.resolve(described[name]["schema"])
            self.validate(int(text) if schema.get("type") == "integer" and text.isdigit() else text, schema)
        if "requestBody" in operation:
            schema = self.resolve(operation["requestBody"]["content"][JSON]["schema"])
            self.validate(body, {**schema, "additionalProperties": False})
        elif body is not None:
            raise ValidationError(f"{operation['operationId']} takes no body")

    def check_reply(self, operation, status, body):
        if str(status) not in operation["responses"]:
            raise ValidationError(f"{operation['operationId']} never answers {status}")
        if content := self.resolve(operation["responses"][str(status)]).get("content"):
            self.validate(body, content[JSON]["schema"])
        elif body is not None:
            raise ValidationError(f"A {status} of {operation['operationId']} has no body")

    def validate(self, value, schema):
        self._root.evolve(schema=schema).validate(value)

    def filled(self, schema, given):
        """`given`, with a bland value for each required field that it lacks."""
        schema = self.resolve(schema)
        if isinstance(given, list):
            return [self.filled(schema["items"], each) for each in given]
        if not isinstance(given, dict):
            return given
        fields = schema.get("properties", {})
        blanks = {name: self._bland(fields[name]) for name in schema.get("required", ()) if name not in given}
        return blanks | {name: self.filled(fields[name], value) for name, value in given.items()}

    def _bland(self, schema):
        schema = self.resolve(schema)
        if schema.get("nullable"):
            return None
        if "enum" in schema:
            return schema["enum"][0]
        if schema["type"] == "object":
            return self.filled(schema, {})
        formats = {"date-time": "2026-01-01T00:00:00Z", "uri": "https://github.invalid/"}
        types = {"string": formats.get(schema.get("format"), ""), "integer": 1, "boolean": False, "array": []}
        return types[schema["type"]]

    def reply(self, operation, status, given):
        response = self.resolve(operation["responses"].get(str(status), {}))
        return self.filled(response["content"][JSON]["schema"], given) if "content" in response else given
