// Package version names this release.
package version

// Version is the one version of the command, the function and the packages.
const Version = "0.3.0"
