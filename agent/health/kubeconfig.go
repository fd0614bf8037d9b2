package health

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"ocf-k8s/agent/spec"
	"ocf-k8s/agent/textfile"
)

// kubeconfig is the part of the format that a probe needs. Linking client-go's reader would add
// half again to the time of every monitor.
type kubeconfig struct {
	CurrentContext string `yaml:"current-context"`
	Contexts       []kubeconfigEntry
	Clusters       []kubeconfigEntry
	Users          []kubeconfigEntry
}

type kubeconfigEntry struct {
	Name    string
	Context struct{ Cluster, User string }
	Cluster struct {
		CAFile string `yaml:"certificate-authority"`
		CAData string `yaml:"certificate-authority-data"`
	}
	User struct {
		CertFile  string `yaml:"client-certificate"`
		CertData  string `yaml:"client-certificate-data"`
		KeyFile   string `yaml:"client-key"`
		KeyData   string `yaml:"client-key-data"`
		Token     string
		TokenFile string `yaml:"tokenFile"`
	}
}

func entryNamed(entries []kubeconfigEntry, name string) (kubeconfigEntry, bool) {
	i := slices.IndexFunc(entries, func(entry kubeconfigEntry) bool { return entry.Name == name })
	if i < 0 {
		return kubeconfigEntry{}, false
	}
	return entries[i], true
}

func readKubeconfig(path string) (m material, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return m, err
	}
	var config kubeconfig
	if yaml.Unmarshal(text, &config) != nil { // its error may quote a secret
		return m, fmt.Errorf("%s is not a kubeconfig", path)
	}
	if config.CurrentContext == "" && len(config.Contexts) == 1 {
		config.CurrentContext = config.Contexts[0].Name
	}
	current, found := entryNamed(config.Contexts, config.CurrentContext)
	if !found {
		return m, fmt.Errorf("%s has no current context", path)
	}
	cluster, _ := entryNamed(config.Clusters, current.Context.Cluster)
	user, _ := entryNamed(config.Users, current.Context.User)

	var errCA, errCert, errKey error
	m.ca, errCA = base64.StdEncoding.DecodeString(cluster.Cluster.CAData)
	m.cert, errCert = base64.StdEncoding.DecodeString(user.User.CertData)
	m.key, errKey = base64.StdEncoding.DecodeString(user.User.KeyData)
	if errors.Join(errCA, errCert, errKey) != nil {
		return m, fmt.Errorf("%s holds data that is not base64", path)
	}
	if user.User.TokenFile == "" { // as in client-go, the file wins
		m.token = []byte(user.User.Token)
	}
	beside := func(file string) string {
		if file == "" || filepath.IsAbs(file) {
			return file
		}
		return filepath.Join(filepath.Dir(path), file)
	}
	err = m.readMissing(spec.Credentials{
		CAFile: beside(cluster.Cluster.CAFile), CertFile: beside(user.User.CertFile),
		KeyFile: beside(user.User.KeyFile), TokenFile: beside(user.User.TokenFile),
	})
	return m, err
}
