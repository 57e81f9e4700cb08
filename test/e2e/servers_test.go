//go:build e2e

package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// account is the one that the emulator puts in its function's ARN.
const account = "012345678912"

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	must(t, err)
	return port
}

// server is a program that listens on loopback until the test ends.
type server struct{ url, logFile string }

func start(t *testing.T, port string, environment []string, name string, args ...string) server {
	t.Helper()
	s := server{url: "http://127.0.0.1:" + port, logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(s.logFile)
	must(t, err)
	defer log.Close()

	command := exec.Command(name, args...)
	command.Env = append(os.Environ(), environment...)
	command.Stdout, command.Stderr = log, log
	must(t, command.Start())
	exited := make(chan struct{})
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		// On SIGTERM the emulator ends its function first.
		_ = command.Process.Signal(syscall.SIGTERM)
		select {
		case <-exited:
		case <-time.After(10 * time.Second):
			_ = command.Process.Kill()
		}
		if t.Failed() {
			text := s.log(t)
			t.Logf("the end of %s's log:\n%s", name, text[max(0, len(text)-3000):])
		}
	})

	for timeout := time.After(2 * time.Minute); ; {
		if connection, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			connection.Close()
			return s
		}
		select {
		case <-exited:
			t.Fatalf("%s exited", name)
		case <-timeout:
			t.Fatalf("%s is not listening", name)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s server) log(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(s.logFile)
	must(t, err)
	return string(text)
}

func startMoto(t *testing.T) server {
	port := freePort(t)
	return start(t, port, []string{"MOTO_ACCOUNT_ID=" + account, "MOTO_IAM_LOAD_MANAGED_POLICIES=true"},
		"python", "testdata/start_moto.py", "-H", "127.0.0.1", "-p", port)
}

func startDynalite(t *testing.T) server {
	port := freePort(t)
	return start(t, port, nil, "dynalite", "--host", "127.0.0.1", "--port", port, "--createTableMs", "0", "--deleteTableMs", "0")
}

func startEmulator(t *testing.T, bootstrap string, environment []string) server {
	port := freePort(t)
	return start(t, port, environment, "aws-lambda-rie", "--runtime-interface-emulator-address", "127.0.0.1:"+port,
		"--runtime-api-address", "127.0.0.1:"+freePort(t), bootstrap)
}

// run runs a command in the project's root and returns its standard output.
func run(t *testing.T, environment []string, name string, args ...string) string {
	t.Helper()
	command := exec.Command(name, args...)
	command.Dir, command.Env, command.Stderr = "../..", append(os.Environ(), environment...), os.Stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}
