"""A deployed stack's store, secrets and policy, as its authorizer has them."""

import io
import json
import urllib.request
import zipfile
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from tierline.errors import SettingsError, TierlineError
from tierline.runtime import settings
from tierline.runtime.aws import sdk

_TIMEOUT = 25.0  # seconds for a call
_LAYERS_FOLDER = "/opt/"


class Deployment:
    def __init__(self, name: str) -> None:
        self.name = name
        role, self._authorizer = self._deciding_function()
        self.settings = _variables(self._authorizer)
        if not self.settings.get(settings.STORE):
            raise SettingsError(
                f"The function {role} of the stack {name} shows no {settings.STORE}. "
                "Name the stack that tierline's template.yaml made."
            )

    @cached_property
    def policy(self) -> bytes:
        path = self.settings.get(settings.POLICY, "")
        for layer in reversed(self._authorizer.get("Layers", [])):  # as in Lambda, the last wins
            content = self._ask("lambda", "get_layer_version_by_arn", Arn=layer["Arn"])["Content"]
            with urllib.request.urlopen(content["Location"], timeout=_TIMEOUT) as download:
                files = zipfile.ZipFile(io.BytesIO(download.read()))
            if (member := path.removeprefix(_LAYERS_FOLDER)) in files.namelist():
                return files.read(member)
        raise SettingsError(
            f"No layer of the stack {self.name} holds its policy, {path}. Name it with --policy."
        )

    def sync_settings(self) -> dict[str, str]:
        """The providers' keys and addresses that the daily sync has, if the stack has one."""
        try:
            function = self._function("DailySync")
        except TierlineError:
            return {}
        variables = _variables(self._configuration(function)).items()
        return {k: v for k, v in variables if v and k.endswith(("_API_KEY_ARN", "_URL"))}

    def invoke(self, role: str, event: object) -> dict[str, Any]:
        """The function's answer, or Lambda's account of its crash."""
        asked = {"FunctionName": self._function(role), "Payload": json.dumps(event)}
        return dict(json.load(self._ask("lambda", "invoke", **asked)["Payload"]))

    def _deciding_function(self) -> tuple[str, dict[str, Any]]:
        """Its name in the template, and its configuration. With `protect`, the backend decides."""
        errors = []
        for role in ("Authorizer", "Backend"):
            try:
                function = self._function(role)
            except TierlineError as error:
                errors.append(error)
            else:
                return role, self._configuration(function)
        raise errors[0]

    def _function(self, role: str) -> str:
        """Lambda's name for the function that has this one in the template."""
        asked = {"StackName": self.name, "LogicalResourceId": role}
        resource = self._ask("cloudformation", "describe_stack_resource", **asked)
        return str(resource["StackResourceDetail"].get("PhysicalResourceId", ""))

    def _configuration(self, function: str) -> dict[str, Any]:
        return dict(self._ask("lambda", "get_function_configuration", FunctionName=function))

    def _ask(self, service: str, operation: str, **parameters: str) -> Any:
        try:
            return getattr(sdk.client(service, _TIMEOUT), operation)(**parameters)
        except (BotoCoreError, ClientError) as error:
            cause = error.response["Error"]["Message"] if isinstance(error, ClientError) else error
            raise TierlineError(
                f"The stack {self.name} could not be read: {str(cause).rstrip('.')}. Check its "
                "name, your credentials, and its region in AWS_DEFAULT_REGION."
            ) from None


def _variables(configuration: Mapping[str, Any]) -> dict[str, str]:
    return dict(configuration.get("Environment", {}).get("Variables", {}))
