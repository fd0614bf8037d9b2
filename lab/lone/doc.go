// Package lone holds the tests that call the agents directly on a node with systemd and no
// Pacemaker. They are behind the build tag "lab" and run in parallel.
package lone
