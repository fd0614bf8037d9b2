package spec

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Profile is the value of the profile parameter: auto, none or a component.
type Profile string

// The profiles.
const (
	ProfileAuto       Profile = "auto"
	ProfileNone       Profile = "none"
	APIServer         Profile = "kube-apiserver"
	ControllerManager Profile = "kube-controller-manager"
	Scheduler         Profile = "kube-scheduler"
	Proxy             Profile = "kube-proxy"
	Kubelet           Profile = "kubelet"
	Etcd              Profile = "etcd"
)

// Components lists the profiles that name a component.
func Components() []Profile {
	return []Profile{APIServer, ControllerManager, Scheduler, Proxy, Kubelet, Etcd}
}

func componentList() string {
	var names []string
	for _, component := range Components() {
		names = append(names, string(component))
	}
	return strings.Join(names, ", ")
}

// Credentials names the files that a probe authenticates with. It holds no secret itself.
type Credentials struct {
	Kubeconfig string `json:",omitempty"`
	CAFile     string `json:",omitempty"`
	CertFile   string `json:",omitempty"`
	KeyFile    string `json:",omitempty"`
	TokenFile  string `json:",omitempty"`
}

// Config is a resource's parameters, checked.
type Config struct {
	Unit Unit
	// UnitAsTyped tells whether the suffix was written out, which moves the systemd class's drop-in.
	UnitAsTyped string
	Profile     Profile
	HealthURL   string
	Credentials Credentials
	Attribute   string
}

// Parse checks the parameters that value returns, where "" means unset. Beside any error it
// returns every value that was good, since a stop must work with only the unit's name.
func (a Agent) Parse(value func(ParamName) string) (Config, error) {
	var config Config
	var first error
	for _, param := range a.Params {
		if err := param.apply(&config, value(param.Name)); first == nil {
			first = err
		}
	}
	if first != nil {
		return config, first
	}
	return config, config.checkCredentials()
}

func (p Param) apply(config *Config, value string) error {
	if value == "" {
		value = p.Default
	}
	if value == "" {
		if p.Required {
			return fmt.Errorf("parameter %s is required", p.Name)
		}
		return nil
	}
	if err := p.set(config, value); err != nil {
		return fmt.Errorf("bad %s: %w", p.Name, err)
	}
	return nil
}

func (c Config) checkCredentials() error {
	files := c.Credentials
	switch {
	case files.Kubeconfig != "" && files != Credentials{Kubeconfig: files.Kubeconfig}:
		return errors.New("kubeconfig excludes ca_file, cert_file, key_file and token_file")
	case (files.CertFile == "") != (files.KeyFile == ""):
		return errors.New("cert_file and key_file go together")
	case files != Credentials{} && c.HealthURL != "" && !strings.HasPrefix(c.HealthURL, "https:"):
		return errors.New("credentials need an https health_url")
	}
	return nil
}

func setUnit(c *Config, value string) error {
	unit, err := ParseUnit(value)
	c.Unit, c.UnitAsTyped = unit, value
	return err
}

func setProfile(c *Config, value string) error {
	profile := Profile(value)
	if profile != ProfileAuto && profile != ProfileNone && !slices.Contains(Components(), profile) {
		return fmt.Errorf("%.20q is not auto, none or a component such as %s", value, APIServer)
	}
	c.Profile = profile
	return nil
}

// setHealthURL never quotes the value, which may hold a password.
func setHealthURL(c *Config, value string) error {
	u, err := url.Parse(strings.TrimSpace(value))
	switch {
	case err != nil || !slices.Contains([]string{"http", "https", "tcp"}, u.Scheme) || u.Hostname() == "":
		return errors.New("want http://HOST[:PORT]/PATH, https://HOST[:PORT]/PATH or tcp://HOST:PORT")
	case u.User != nil:
		return errors.New("it holds a user name or password, which anyone can read in the CIB; use token_file")
	case strings.Contains(u.RawQuery, " "):
		return errors.New("write a space as %20")
	}
	if u.Port() != "" || u.Scheme == "tcp" {
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
			return errors.New("it needs a port from 1 to 65535")
		}
	}
	c.HealthURL = u.String()
	return nil
}

// setPath never quotes the value, which may be a secret pasted in place of its file's name.
func setPath(field func(*Config) *string) func(*Config, string) error {
	return func(c *Config, value string) error {
		if !path.IsAbs(value) || strings.ContainsAny(value, "\n\r") {
			return errors.New("want the absolute path of a file")
		}
		*field(c) = value
		return nil
	}
}

const maxAttributeLength = 64

func setAttribute(c *Config, value string) error {
	if len(value) > maxAttributeLength || strings.Trim(value, alphanumerics+"-_.") != "" || !strings.Contains(alphanumerics, value[:1]) {
		return fmt.Errorf("%.30q is not a name of up to %d letters, digits, dots, dashes and underscores", value, maxAttributeLength)
	}
	c.Attribute = value
	return nil
}
