package view

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"ocf-k8s/internal/pacemaker"
)

// Read asks the running cluster.
func Read(ctx context.Context) (*Cluster, error) {
	c, err := pacemaker.Query(ctx)
	if err != nil {
		return nil, err
	}
	return Of(c, time.Now()), nil
}

// here is this node's name in the cluster. Only a node that does not go by its host name costs a
// question to Pacemaker.
func (c *Cluster) here(ctx context.Context) (string, error) {
	host, _ := os.Hostname() // no node is named ""
	if _, err := c.Node(host); err == nil {
		return host, nil
	}
	return pacemaker.LocalNode(ctx)
}

// ReadHere is Read with this node's name, for a report that somebody is waiting for.
func ReadHere(ctx context.Context) (*Cluster, string, error) {
	const patience = 20 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer in %v", patience))
	defer cancel()
	c, err := Read(ctx)
	if err != nil {
		return nil, "", err
	}
	here, err := c.here(ctx)
	return c, here, err
}

// ErrTimedOut is part of the error of a wait that reached its deadline.
var ErrTimedOut = errors.New("timed out")

// Poll asks until check waits for nothing more, or fails. It tells progress each new thing that it
// waits for. The context sets the deadline.
func Poll(ctx context.Context, progress func(waitingFor string), check func() (waitingFor string, err error)) error {
	const shortestPause, longestPause = 50 * time.Millisecond, time.Second
	last := "the cluster to answer"
	for first := time.Now(); ; {
		began := time.Now()
		waitingFor, err := check()
		switch {
		case err == nil && waitingFor == "":
			return nil
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return fmt.Errorf("%w waiting for %s", ErrTimedOut, last)
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted while waiting for %s", last)
		case err != nil:
			return err
		case waitingFor != last:
			last = waitingFor
			progress(waitingFor)
		}
		// A long wait can be looked at less often, and a large cluster gets half of the time to itself.
		select {
		case <-ctx.Done():
		case <-time.After(max(min(shortestPause+time.Since(first)/20, longestPause), time.Since(began))):
		}
	}
}
