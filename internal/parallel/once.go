package parallel

// Once keeps what one read gave, for all who need it. Unlike sync.OnceValues it waits with a Mutex.
type Once[T any] struct {
	mu    Mutex
	made  bool
	value T
	err   error
}

// Do makes the read unless it has been made, and returns its result.
func (o *Once[T]) Do(read func() (T, error)) (T, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.made {
		o.value, o.err = read()
		o.made = true
	}
	return o.value, o.err
}
