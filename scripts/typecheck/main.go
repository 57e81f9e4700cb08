// Typecheck checks that a package and its imports are well typed on each of the
// given operating systems. It reads source and compiles nothing, so it takes
// seconds where a build of the AWS SDK for one more platform takes minutes.
package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: typecheck PACKAGE GOOS...")
		os.Exit(2)
	}
	for _, system := range os.Args[2:] {
		if err := check(".", os.Args[1], system); err != nil {
			fmt.Fprintf(os.Stderr, "typecheck: on %s:\n%v\n", system, err)
			os.Exit(1)
		}
	}
}

// check returns the errors in the packages of the module at root.
func check(root, pattern, system string) error {
	root, err := filepath.Abs(root)
	if err != nil {
		return err
	}
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.LoadAllSyntax | packages.NeedModule,
		Dir:  root,
		Env:  append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"),
		// Of other modules only the declarations matter.
		ParseFile: func(files *token.FileSet, name string, source []byte) (*ast.File, error) {
			file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
			if err == nil && !strings.HasPrefix(name, root+string(filepath.Separator)) {
				for _, declaration := range file.Decls {
					if function, ok := declaration.(*ast.FuncDecl); ok {
						function.Body = nil
					}
				}
			}
			return file, err
		},
	}, pattern)
	if err != nil {
		return err
	}
	var faults []error
	for p := range packages.Postorder(loaded) {
		for _, fault := range p.Errors {
			// Without their bodies, other modules have type errors such as unused imports.
			if fault.Kind != packages.TypeError || p.Module != nil && p.Module.Main {
				faults = append(faults, fault)
			}
		}
	}
	return errors.Join(faults...)
}
