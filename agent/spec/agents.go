// Package spec describes the two agents as data. Parsing, meta-data, the generator and the
// manual all read these tables, so none can drift from another.
package spec

import "time"

// Provider is the directory under resource.d that holds the agents.
const Provider = "k8s"

// Agent is one OCF resource agent, ocf:k8s:Name.
type Agent struct {
	Name        string
	Short, Long string
	Params      []Param
	Actions     []Action
}

// ParamName is the name of an instance attribute.
type ParamName string

// The agents' parameters.
const (
	ParamUnit       ParamName = "unit"
	ParamProfile    ParamName = "profile"
	ParamHealthURL  ParamName = "health_url"
	ParamKubeconfig ParamName = "kubeconfig"
	ParamCAFile     ParamName = "ca_file"
	ParamCertFile   ParamName = "cert_file"
	ParamKeyFile    ParamName = "key_file"
	ParamTokenFile  ParamName = "token_file"
	ParamAttribute  ParamName = "attribute"
)

// Param is one parameter of an agent.
type Param struct {
	Name        ParamName
	Short, Long string
	Default     string
	Required    bool
	// Identity marks what the resource is. Editing such a parameter restarts the resource;
	// editing any other reloads it.
	Identity bool

	set func(*Config, string) error
}

// ActionName is an agent's first argument.
type ActionName string

// The actions that both agents implement.
const (
	Start    ActionName = "start"
	Stop     ActionName = "stop"
	Monitor  ActionName = "monitor"
	Reload   ActionName = "reload"
	Validate ActionName = "validate-all"
	MetaData ActionName = "meta-data"
)

// Action is an action with its advised timeout, which crmsh treats as a minimum.
type Action struct {
	Name     ActionName
	Timeout  time.Duration
	Interval time.Duration
}

// Action returns the advice for one action.
func (a Agent) Action(name ActionName) Action {
	for _, action := range a.Actions {
		if action.Name == name {
			return action
		}
	}
	return Action{Name: name}
}

// HealthWait is the longest that a start waits for a health answer. The virtual IP cannot move
// while any start is in flight.
const HealthWait = 10 * time.Second

// Systemd describes ocf:k8s:systemd.
func Systemd() Agent {
	unit := Param{
		Name: ParamUnit, Required: true, Identity: true, set: setUnit,
		Short: "systemd unit",
		Long: "The unit to manage, written as it would follow \"systemd:\". A name that does not end in " +
			".service, .socket, .mount, .timer or .path is taken for a service.",
	}
	return Agent{
		Name:  "systemd",
		Short: "Runs a systemd unit and restarts it when that would help",
		Long: "Starts, stops and monitors a systemd unit over D-Bus. While the cluster owns the unit, " +
			"systemd does not restart it, and a shutdown stops it through the cluster. Kubernetes " +
			"components, etcd and any service with a health_url are also restarted when they stop answering.",
		Params:  append([]Param{unit}, healthParams()...),
		Actions: actions(time.Second),
	}
}

// Ready describes ocf:k8s:ready.
func Ready() Agent {
	unit := Param{
		Name: ParamUnit, set: setUnit,
		Short: "systemd unit to observe",
		Long: "The unit behind the endpoint. With it, the virtual IP leaves before the unit is stopped. " +
			"Without it, readiness goes by the endpoint alone, as static pods need.",
	}
	attribute := Param{
		Name: ParamAttribute, Default: DefaultAttribute, Identity: true, set: setAttribute,
		Short: "Node attribute",
		Long:  "The node attribute that holds \"ready\", \"doubtful\" or \"unready\".",
	}
	return Agent{
		Name:  "ready",
		Short: "Publishes a service's readiness as a node attribute",
		Long: "Run as a clone, keeps a node attribute up to date with the readiness of this node's API " +
			"server or other service, for location rules to steer a virtual IP by. It never starts, " +
			"stops or edits the service, and its own stop always succeeds.",
		Params:  append(append([]Param{unit}, healthParams()...), attribute),
		Actions: actions(5 * time.Second),
	}
}

// actions advises Pacemaker's default timeout, so that no existing definition falls below it.
func actions(monitorInterval time.Duration) []Action {
	const timeout = 20 * time.Second
	return []Action{
		{Name: Start, Timeout: timeout},
		{Name: Stop, Timeout: timeout},
		{Name: Monitor, Timeout: timeout, Interval: monitorInterval},
		{Name: Reload, Timeout: timeout},
		{Name: Validate, Timeout: timeout},
		{Name: MetaData, Timeout: 5 * time.Second},
	}
}

func healthParams() []Param {
	return []Param{{
		Name: ParamProfile, Default: string(ProfileAuto), set: setProfile,
		Short: "Kind of service",
		Long: "\"auto\" knows the component from the unit's name, \"none\" assumes nothing, and " +
			componentList() + " name it. The profile finds the port, address and credentials from the " +
			"running process and the usual files.",
	}, {
		Name: ParamHealthURL, set: setHealthURL,
		Short: "Health endpoint",
		Long: "An http://, https:// or tcp:// address on this node, in place of the profile's. " +
			"Any 2xx or 3xx answer passes; redirects are not followed.",
	}, {
		Name: ParamKubeconfig, set: setPath(func(c *Config) *string { return &c.Credentials.Kubeconfig }),
		Short: "Kubeconfig file",
		Long: "Takes the CA and the client certificate or token of the current context. " +
			"Its server address is not used.",
	}, {
		Name: ParamCAFile, set: setPath(func(c *Config) *string { return &c.Credentials.CAFile }),
		Short: "CA certificate file",
		Long:  "PEM certificates that verify the endpoint. Credentials go only to a verified server.",
	}, {
		Name: ParamCertFile, set: setPath(func(c *Config) *string { return &c.Credentials.CertFile }),
		Short: "Client certificate file",
		Long:  "PEM certificate to present to the endpoint. Needs key_file.",
	}, {
		Name: ParamKeyFile, set: setPath(func(c *Config) *string { return &c.Credentials.KeyFile }),
		Short: "Client key file",
		Long:  "PEM private key of cert_file.",
	}, {
		Name: ParamTokenFile, set: setPath(func(c *Config) *string { return &c.Credentials.TokenFile }),
		Short: "Bearer token file",
		Long:  "A file that holds a bearer token. It is sent over https only.",
	}}
}
