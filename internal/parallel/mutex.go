package parallel

import "sync"

// Mutex is a lock that may be held across calls to AWS. A goroutine that waits for a
// sync.Mutex keeps the tests' virtual clock from moving, and one that waits here does not.
type Mutex struct {
	once sync.Once
	held chan struct{}
}

// Lock waits for the lock.
func (m *Mutex) Lock() {
	m.once.Do(func() { m.held = make(chan struct{}, 1) })
	m.held <- struct{}{}
}

// Unlock gives it up.
func (m *Mutex) Unlock() { <-m.held }
