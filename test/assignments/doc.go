// Package assignments tests Custom::PermissionSetAssignment and the scheduled pass on the
// simulator, in virtual time, under the role that template.yaml gives the function.
package assignments
