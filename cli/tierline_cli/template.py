"""Reading template.yaml, with the few CloudFormation functions that it uses worked out."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tierline.errors import SettingsError

_NO_VALUE = object()
_PSEUDO_PARAMETERS = {
    "AWS::AccountId": "123456789012",
    "AWS::NoValue": _NO_VALUE,
    "AWS::Partition": "aws",
    "AWS::Region": "us-east-1",
    "AWS::StackName": "tierline",
    "AWS::URLSuffix": "amazonaws.com",
}


class _Loader(yaml.SafeLoader):
    """Reads `!Ref X` as `{"Ref": "X"}`, and so on."""


def _function(loader: yaml.SafeLoader, name: str, node: yaml.Node) -> dict[str, Any]:
    key = name if name in ("Ref", "Condition") else f"Fn::{name}"
    if isinstance(node, yaml.SequenceNode):
        return {key: loader.construct_sequence(node, deep=True)}
    if isinstance(node, yaml.MappingNode):
        return {key: loader.construct_mapping(node, deep=True)}
    return {key: node.value}


_Loader.add_multi_constructor("!", _function)


class Template:
    """A reference to a resource gives its logical name, and `!GetAtt A.B` gives "A.B"."""

    def __init__(self, file: Path, parameters: Mapping[str, str] | None = None) -> None:
        try:
            self.source: dict[str, Any] = yaml.load(file.read_bytes(), _Loader)
        except (OSError, yaml.YAMLError) as error:
            raise SettingsError(f"{file}: {' '.join(str(error).split())}") from None
        if not isinstance(self.source, dict) or not isinstance(self.source.get("Resources"), dict):
            raise SettingsError(f"{file}: has no Resources. Is it a SAM template?")
        declared = self.source.get("Parameters", {})
        defaults = {name: spec.get("Default", "") for name, spec in declared.items()}
        self._values = _PSEUDO_PARAMETERS | defaults | dict(parameters or {})

    def resources(self, kind: str) -> dict[str, dict[str, Any]]:
        """The properties of each resource of this type that would be created."""
        return {
            name: self.resolve(resource.get("Properties", {}))
            for name, resource in self.source["Resources"].items()
            if resource.get("Type") == kind
            and ("Condition" not in resource or self._holds(resource["Condition"]))
        }

    def resolve(self, node: Any) -> Any:
        if isinstance(node, list):
            return [value for value in map(self.resolve, node) if value is not _NO_VALUE]
        if not isinstance(node, dict):
            return node
        if len(node) == 1 and (result := self._call(node)) is not None:
            return result
        resolved = ((key, self.resolve(value)) for key, value in node.items())
        return {key: value for key, value in resolved if value is not _NO_VALUE}

    def _call(self, node: dict[str, Any]) -> Any:
        match node:
            case {"Ref": str(name)} | {"Fn::GetAtt": str(name)}:
                return self._values.get(name, name)
            case {"Fn::GetAtt": [resource, attribute]}:
                return f"{resource}.{attribute}"
            case {"Fn::Sub": str(text)}:
                return self._substitute(text, {})
            case {"Fn::Sub": [text, variables]}:
                return self._substitute(text, self.resolve(variables))
            case {"Fn::Split": [separator, text]}:
                return str(self.resolve(text)).split(separator)
            case {"Fn::If": [condition, yes, no]}:
                return self.resolve(yes if self._holds(condition) else no)
            case {"Condition": str(condition)}:
                return self._holds(condition)
            case {"Fn::Equals": [left, right]}:
                return str(self.resolve(left)) == str(self.resolve(right))
            case {"Fn::Not": [condition]}:
                return not self.resolve(condition)
            case {"Fn::And": conditions}:
                return all(self.resolve(conditions))
            case {"Fn::Or": conditions}:
                return any(self.resolve(conditions))
        return None

    def _substitute(self, text: str, variables: Mapping[str, Any]) -> str:
        values = self._values | dict(variables)
        return re.sub(r"\$\{([^!}]+)\}", lambda name: str(values.get(name[1], name[1])), text)

    def _holds(self, condition: str) -> bool:
        return bool(self.resolve(self.source["Conditions"][condition]))
