package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestFindsACallThatOneSystemLacks(t *testing.T) {
	root := t.TempDir()
	err := os.CopyFS(root, fstest.MapFS{
		"go.mod":       {Data: []byte("module example.com/app\n\ngo 1.26\n")},
		"main.go":      {Data: []byte("package main\n\nimport \"example.com/app/stop\"\n\nfunc main() { stop.Now() }\n")},
		"stop/stop.go": {Data: []byte("package stop\n\nimport \"syscall\"\n\nfunc Now() { _ = syscall.Kill(1, 0) }\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := check(root, ".", "darwin"); err != nil {
		t.Errorf("on darwin: %v", err)
	}
	if err := check(root, ".", "windows"); err == nil || !strings.Contains(err.Error(), "syscall.Kill") {
		t.Errorf("on windows: got %v, want an error about syscall.Kill", err)
	}
}
