"""Starts moto's server, corrected where it differs from AWS in a way that the tests meet."""

import yaml
from moto.cloudformation.parsing import ResourceMap
from moto.server import main
from moto.ssoadmin.models import PermissionSet

# moto's permission set ARNs say "instance/" for "permissionSet/".
generate_id = PermissionSet.generate_id
PermissionSet.generate_id = staticmethod(lambda instance: generate_id(instance).replace(":instance/", ":permissionSet/"))

# moto reads !Condition as Fn::Condition, which it then takes to be false.
yaml.add_constructor("!Condition", lambda _, node: {"Condition": node.value})

load_parameters = ResourceMap.load_parameters


def load_parameters_with_list_defaults(self: ResourceMap) -> None:
    """moto splits a CommaDelimitedList only when its value is given."""
    parameters = self._template.get("Parameters", {})
    defaults = {name: p["Default"] for name, p in parameters.items() if p["Type"] == "CommaDelimitedList" and "Default" in p}
    self.input_parameters = {**defaults, **self.input_parameters}
    load_parameters(self)


ResourceMap.load_parameters = load_parameters_with_list_defaults
main()
