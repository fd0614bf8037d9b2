// Package scenarios holds the tests and benchmarks that need a Pacemaker cluster. They are behind
// the build tag "lab", run one at a time, and share a cluster where their fixture is the same.
package scenarios
