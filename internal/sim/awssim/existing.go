package awssim

import (
	"fmt"
	"slices"
	"strings"
)

// AddAWSPolicy adds an AWS managed policy that the catalogue lacks. The path has both its slashes.
func (s *IAM) AddAWSPolicy(path, name string) {
	s.c.mu.Lock()
	defer s.c.unlock()
	arn := "arn:" + s.c.Partition + ":iam::aws:policy" + path + name
	if key := strings.ToLower(arn); s.policies[key] == nil {
		s.policies[key] = &Policy{Name: name, Path: path, ARN: arn, ID: fmt.Sprintf("ANPA%017X", s.c.nextID()),
			Unattachable: path == "/aws-service-role/", CreateDate: s.c.start.AddDate(-5, 0, 0)}
	}
}

// AddPermissionSet adds an empty permission set whose ARN is already known.
func (s *SSO) AddPermissionSet(name, arn string) {
	s.lock()
	defer s.c.unlock()
	if _, err := s.find(arn); err != nil {
		s.sets = append(s.sets, newPermissionSet(name, arn))
	}
}

// AddRole adds a role with its Policies, as an AWS service makes one that nobody else can modify.
func (s *IAM) AddRole(p Principal) error {
	policies := slices.Sorted(slices.Values(p.Policies))
	p.Kind = Role
	made, err := s.Create(p)
	if err != nil {
		return err
	}
	s.c.mu.Lock()
	defer s.c.unlock()
	made.Policies = policies
	s.store(Role, made.Name, &made)
	return nil
}
