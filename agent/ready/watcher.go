package ready

import (
	"context"
	"log"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"ocf-k8s/agent/attribute"
	"ocf-k8s/agent/mono"
	"ocf-k8s/agent/profile"
	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/systemd"
)

const (
	// heartbeat is how long systemd lets a watcher go without a sign of life.
	heartbeat = 3 * time.Second
	// firstVerdictWait spares a needless "doubtful" while the first probes are out.
	firstVerdictWait = 500 * time.Millisecond
	publishTimeout   = 5 * time.Second
	// republishSignal tells a watcher that the attribute is not what it last wrote.
	republishSignal = syscall.SIGUSR1
)

// watcher joins the sources of findings to the one writer of the attribute.
type watcher struct {
	config        spec.Config
	hasUnit       bool
	companion     systemd.Helper
	probeInterval time.Duration
	write         func(context.Context, spec.Readiness) error

	plan    atomic.Pointer[profile.Plan]
	planned chan struct{}
	// plannedRun is when the unit's run began, as of the plan.
	plannedRun mono.Instant
	// probed is the mono.Instant of the last fast probe.
	probed atomic.Int64

	mutex sync.Mutex
	judge *judge
	// news wakes the writer.
	news chan struct{}
}

func newWatcher(config spec.Config) *watcher {
	config = profile.Observed(config)
	hasUnit := config.Unit != ""
	return &watcher{
		config: config, hasUnit: hasUnit, probeInterval: probeInterval,
		write: func(ctx context.Context, readiness spec.Readiness) error {
			return attribute.Set(ctx, config.Attribute, string(readiness))
		},
		planned: make(chan struct{}), judge: newJudge(hasUnit), news: make(chan struct{}, 1),
	}
}

// Watch keeps the attribute up to date until ctx ends or the program is upgraded, upon which
// systemd starts the new one.
func Watch(ctx context.Context, config spec.Config) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	log.SetFlags(0) // the journal has its own times
	w := newWatcher(config)
	w.companion = helpersOf(program, config.Attribute, os.Getenv).companion
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.start(ctx)

	running, _ := os.Stat("/proc/self/exe")
	for pause(ctx, heartbeat/3) {
		if installed, err := os.Stat(program); err == nil && running != nil && !os.SameFile(running, installed) {
			return nil
		}
		notify(daemon.SdNotifyReady) // even if the attribute daemon is slow
		if mono.Now().Since(mono.Instant(w.probed.Load())) < heartbeat {
			notify(daemon.SdNotifyWatchdog)
		}
	}
	return nil
}

func (w *watcher) start(ctx context.Context) {
	republish := make(chan os.Signal, 1)
	signal.Notify(republish, republishSignal)
	go w.followService(ctx)
	go w.probeReadiness(ctx)
	go w.probeEtcd(ctx)
	go w.followExit(ctx)
	go w.publish(ctx, republish)
}

// notify can ignore a failure: systemd then replaces the watcher.
func notify(state string) { _, _ = daemon.SdNotify(false, state) }

func (w *watcher) tell(news func(*judge, mono.Instant)) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	news(w.judge, mono.Now())
	select {
	case w.news <- struct{}{}:
	default:
	}
}

func (w *watcher) verdict() (v verdict, decided bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.judge.verdict(mono.Now()), w.judge.decided()
}

// publish writes the attribute on a change, and again after a failure or on request.
func (w *watcher) publish(ctx context.Context, republish <-chan os.Signal) {
	var written spec.Readiness
	began, failing := time.Now(), false
	for {
		select {
		case <-ctx.Done():
			return
		case <-republish:
			written = ""
		case <-w.news:
		}
		v, decided := w.verdict()
		if v.readiness == written || !decided && time.Since(began) < firstVerdictWait {
			continue
		}
		writing, cancel := context.WithTimeout(ctx, publishTimeout)
		err := w.write(writing, v.readiness)
		cancel()
		written = ""
		switch {
		case err == nil:
			written = v.readiness
			log.Print(v)
			notify(daemon.SdNotifyReady + "\nSTATUS=" + v.String())
		case !failing:
			log.Print(err)
		default:
			pause(ctx, time.Second) // Pacemaker may be down for good
		}
		failing = err != nil
	}
}
