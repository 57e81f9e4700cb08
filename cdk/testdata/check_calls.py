"""Checks the app on standard input against a wheel's constructors, without importing the wheel.

Prints the constructs that the app makes. Fails if a call has a keyword that its
constructor lacks, or lacks one that it requires.
"""

import ast
import sys
import zipfile

with zipfile.ZipFile(sys.argv[1]) as wheel:
    modules = {name: ast.parse(wheel.read(name), name) for name in wheel.namelist() if name.endswith(".py")}

constructors = {
    definition.name: method.args
    for definition in modules["cdk_policylatch/__init__.py"].body
    if isinstance(definition, ast.ClassDef)
    for method in definition.body
    if isinstance(method, ast.FunctionDef) and method.name == "__init__"
}

for call in ast.walk(ast.parse(sys.stdin.read())):
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id in constructors:
        signature = constructors[call.func.id]
        defaults = {argument.arg: default for argument, default in zip(signature.kwonlyargs, signature.kw_defaults)}
        given = {keyword.arg for keyword in call.keywords}
        unknown = given - defaults.keys()
        missing = {name for name, default in defaults.items() if default is None} - given
        if unknown or missing:
            sys.exit(f"{call.func.id}: unknown {unknown}, missing {missing}")
        print(call.func.id)
