"""Starts moto's server with permission set ARNs in AWS's form. Its own say "instance/" for "permissionSet/"."""

from moto.server import main
from moto.ssoadmin.models import PermissionSet

generate_id = PermissionSet.generate_id
PermissionSet.generate_id = staticmethod(lambda instance: generate_id(instance).replace(":instance/", ":permissionSet/"))
main()
