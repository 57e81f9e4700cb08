// This file keeps the folder, with the Go files in its node_modules, out of the Go module.
module github.com/policylatch/policylatch/packages

go 1.26.0
