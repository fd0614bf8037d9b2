package health

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"ocf-k8s/agent/proc"
)

// Listener says who listens on an endpoint's port. Its zero value is nobody.
type Listener struct {
	// Ours is set when one of the service's own processes does.
	Ours bool
	// Stranger names another process that does, as in "nginx (PID 7)".
	Stranger string
}

// Listener finds who listens on the endpoint, given the service's processes.
func (e Endpoint) Listener(ctx context.Context, own func() []int) Listener {
	addresses, _ := e.addresses(ctx) // nobody here listens on an address that is not ours
	port, _ := strconv.ParseUint(e.Port, 10, 16)
	sockets := slices.Concat(listening("/proc/net/tcp", addresses, port), listening("/proc/net/tcp6", addresses, port))
	if len(sockets) == 0 {
		return Listener{}
	}
	holds := func(pid int) bool { return proc.HoldsAny(pid, sockets) }
	if slices.ContainsFunc(own(), holds) {
		return Listener{Ours: true}
	}
	all := proc.All()
	i := slices.IndexFunc(all, holds)
	switch {
	case i < 0:
		return Listener{}
	case all[i] == 1 || slices.Contains(own(), all[i]): // systemd listens on a service's behalf
		return Listener{Ours: true}
	}
	return Listener{Stranger: fmt.Sprintf("%s (PID %d)", proc.Name(all[i]), all[i])}
}

// listening returns the sockets that would accept a connection, as /proc/PID/fd names them.
func listening(table string, addresses []netip.Addr, port uint64) (sockets []string) {
	const local, state, inode, listen = 1, 3, 9, "0A"
	file, err := os.Open(table)
	if err != nil || len(addresses) == 0 {
		return nil
	}
	defer file.Close()
	rows := bufio.NewScanner(file)
	rows.Scan() // the heading
	for rows.Scan() {
		fields := strings.Fields(rows.Text())
		// Listeners come first, and an API server's connections run to thousands.
		if len(fields) <= inode || fields[state] != listen {
			break
		}
		host, found := strings.CutSuffix(fields[local], fmt.Sprintf(":%04X", port))
		bound := parseKernelAddress(host)
		if found && slices.ContainsFunc(addresses, func(address netip.Addr) bool { return accepts(bound, address.Unmap()) }) {
			sockets = append(sockets, "socket:["+fields[inode]+"]")
		}
	}
	return sockets
}

func accepts(bound, address netip.Addr) bool {
	return bound == address || address.IsUnspecified() || bound.IsUnspecified() && (bound.Is6() || address.Is4())
}

// parseKernelAddress reads an address printed as 32-bit words in the machine's byte order.
func parseKernelAddress(text string) netip.Addr {
	raw, _ := hex.DecodeString(text)
	for word := range slices.Chunk(raw[:len(raw)&^3], 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(raw)
	return address.Unmap()
}
