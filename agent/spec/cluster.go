package spec

// Readiness is a value of the node attribute that ocf:k8s:ready publishes.
type Readiness string

// A node without the attribute counts as Doubtful.
const (
	IsReady  Readiness = "ready"
	Doubtful Readiness = "doubtful"
	Unready  Readiness = "unready"
)

// DefaultAttribute is the default name of the readiness attribute.
const DefaultAttribute = "k8s-ready"

// Task turns a stopped ocf:k8s:systemd resource into a helper whose probe does one job on every
// node, which spares apply and migrate the need for ssh. A helper never manages a unit.
type Task string

const (
	// TaskCheck proves that the agent runs and reaches systemd.
	TaskCheck Task = "check"
	// TaskRelease leaves the listed units as the systemd class would have.
	TaskRelease Task = "release"
)

// The meta attributes of a helper resource's probe operation.
const (
	MetaTask  = "ocf-k8s-task"
	MetaUnits = "ocf-k8s-units" // space-separated, each as it follows "systemd:"
)
