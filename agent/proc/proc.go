// Package proc reads /proc. A process that has gone reads as empty.
package proc

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Path returns the path of one of a process's entries.
func Path(pid int, entry string) string { return "/proc/" + strconv.Itoa(pid) + "/" + entry }

func read(pid int, entry string) []byte {
	content, _ := os.ReadFile(Path(pid, entry))
	return content
}

// All lists every process.
func All() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Name returns the name that ps(1) shows.
func Name(pid int) string { return string(bytes.TrimSpace(read(pid, "comm"))) }

// Runs tells whether the process has the program's name, as far as the kernel keeps it.
func Runs(pid int, program string) bool {
	const kept = 15
	return Name(pid) == program[:min(len(program), kept)]
}

// Arguments returns the command line.
func Arguments(pid int) []string { return words(read(pid, "cmdline")) }

// Environment returns the NAME=VALUE pairs that the process began with.
func Environment(pid int) []string { return words(read(pid, "environ")) }

func words(content []byte) []string {
	return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00")
}

// Busy tells whether the process is computing or waiting for a disk.
func Busy(pid int) bool {
	fields := stat(pid)
	return len(fields) > 0 && (fields[0] == "R" || fields[0] == "D")
}

// stat returns the fields after the name, which may itself hold anything.
func stat(pid int) []string {
	line := read(pid, "stat")
	return strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
}

// SharesNetwork tells whether the process is in this one's network namespace.
func SharesNetwork(pid int) bool {
	own, _ := os.Readlink("/proc/self/ns/net")
	other, _ := os.Readlink(Path(pid, "ns/net"))
	return own == other
}

// HoldsAny tells whether the process has one of the files open.
func HoldsAny(pid int, files []string) bool {
	descriptors, _ := os.ReadDir(Path(pid, "fd"))
	return slices.ContainsFunc(descriptors, func(descriptor os.DirEntry) bool {
		target, _ := os.Readlink(Path(pid, "fd/"+descriptor.Name()))
		return slices.Contains(files, target)
	})
}
