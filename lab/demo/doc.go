// Package demo is `make demo`: a scenario that prints each step as a user would type it.
package demo
