package health

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// dial connects to the first of the host's addresses that accepts.
func (e Endpoint) dial(ctx context.Context) (net.Conn, error) {
	addresses, err := e.addresses(ctx)
	if err != nil {
		return nil, err
	}
	var first error
	for _, address := range addresses {
		conn, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", net.JoinHostPort(address.String(), e.Port))
		if err == nil {
			return conn, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

var errNotLocal = errors.New("is not an address of this node")

// addresses resolves the host. Unless the endpoint is remote it keeps only this node's addresses:
// another machine's health is no reason to act here.
func (e Endpoint) addresses(ctx context.Context) ([]netip.Addr, error) {
	addresses, err := resolve(ctx, e.Host)
	if err != nil {
		// Not wrapped: a slow name server must not read as a silent service.
		return nil, fmt.Errorf("cannot be resolved: %s", err.Error())
	}
	if !e.Remote {
		addresses = slices.DeleteFunc(addresses, func(address netip.Addr) bool { return !isLocal(address) })
	}
	if len(addresses) == 0 {
		return nil, errNotLocal
	}
	return addresses, nil
}

func resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

func isLocal(address netip.Addr) bool {
	if address.IsLoopback() || address.Unmap().IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs() // with none, nothing is known to be local
	return slices.ContainsFunc(own, func(candidate net.Addr) bool {
		network, ok := candidate.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
