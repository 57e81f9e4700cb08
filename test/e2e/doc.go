// Package e2e tests the built function, the template and the lock against
// programs that others wrote: AWS's Lambda Runtime Interface Emulator and SAM
// translator, moto and dynalite. Those tests are built by make e2e.
package e2e
