package ddbsim

// HasTable reports whether a table, given by name or ARN, exists.
func (s *Service) HasTable(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables[tableName(name)] != nil
}
