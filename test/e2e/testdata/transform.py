"""Prints a SAM template as AWS's translator expands it. Usage: transform.py TEMPLATE [CODE_URI]"""

import json
import sys

from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

path, *code_uri = sys.argv[1:]
with open(path, encoding="utf-8") as file:
    template = yaml_parse(file.read())
for resource in template["Resources"].values():
    if code_uri and "CodeUri" in resource.get("Properties", {}):
        resource["Properties"]["CodeUri"] = code_uri[0]
json.dump(Translator({}, Parser()).translate(template, parameter_values={}), sys.stdout)
