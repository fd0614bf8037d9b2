package pacemaker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ocf-k8s/cib"
)

// Outstanding says what the cluster is doing or about to do, or "" once it has settled.
func Outstanding(ctx context.Context, c *cib.CIB) (string, error) {
	coordinated := false
	for _, node := range c.Nodes() {
		coordinated = coordinated || node.Coordinator
		for _, history := range node.History {
			if node.Online && history.Pending() {
				last := history.Results[len(history.Results)-1]
				return cib.Action{Operation: last.Operation, Resource: history.Resource, Node: node.Name}.String(), nil
			}
		}
	}
	if !coordinated {
		return "elect a controller", nil
	}
	transition, err := Simulate(ctx, c)
	switch {
	case err != nil || len(transition) == 0:
		return "", err
	case len(transition) == 1:
		return transition[0].String(), nil
	}
	return fmt.Sprintf("%s, and %d more", transition[0], len(transition)-1), nil
}

// Settle waits until the scheduler has nothing left to do, and returns the CIB that showed it.
// It tells progress each new thing that it waits for. The context sets the deadline.
func Settle(ctx context.Context, progress func(outstanding string)) (*cib.CIB, error) {
	const shortestPause = 100 * time.Millisecond
	waitingFor := "answer"
	for {
		began := time.Now()
		c, err := Query(ctx)
		outstanding := ""
		if err == nil {
			outstanding, err = Outstanding(ctx, c)
		}
		switch {
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return nil, fmt.Errorf("the cluster did not settle in time: it has yet to %s", waitingFor)
		case err != nil:
			return nil, err
		case outstanding == "":
			return c, nil
		case outstanding != waitingFor:
			waitingFor = outstanding
			progress(outstanding)
		}
		// Asking about a large cluster is costly, so leave it at least half of the time.
		select {
		case <-ctx.Done():
		case <-time.After(max(shortestPause, time.Since(began))):
		}
	}
}
