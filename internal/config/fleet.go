package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"

	"drover/engine/workflow"
	"drover/internal/yamldoc"
)

// DefaultPool is the pool of a role that names none.
const DefaultPool = "default"

// Temporal says how the controller and its workers reach Temporal.
type Temporal struct {
	Address    string `yaml:"address"`
	Namespace  string `yaml:"namespace"`
	CAFile     string `yaml:"ca_file"`
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	APIKeyFile string `yaml:"api_key_file"`
}

// Fleet configures the controller's port for workers.
type Fleet struct {
	Listen    string `yaml:"listen"`
	CertFile  string `yaml:"cert_file"`
	KeyFile   string `yaml:"key_file"`
	TokenFile string `yaml:"token_file"`
	// Patience is how long a worker may be silent, and then how long it has to come back.
	Patience workflow.Duration `yaml:"patience"`
}

// Worker configures drover worker.
type Worker struct {
	Controller string   `yaml:"controller"`
	CAFile     string   `yaml:"ca_file"`
	TokenFile  string   `yaml:"token_file"`
	Name       string   `yaml:"name"`
	Pools      []string `yaml:"pools"`
}

// IsController reports whether agents run on workers rather than here.
func (c Config) IsController() bool { return c.Backend == "temporal" }

// IsWorker reports whether this is a worker's home.
func (c Config) IsWorker() bool { return c.Worker.Controller != "" }

// IsName reports whether a worker can be called that.
func IsName(name string) bool { return len(name) <= 100 && plainName.MatchString(name) }

func (c *Config) checkFleet(doc *yamldoc.Doc) {
	at := yamldoc.Path{}.At
	for _, port := range [][3]string{{"temporal", "address", c.Temporal.Address}, {"fleet", "listen", c.Fleet.Listen}} {
		if _, _, err := net.SplitHostPort(port[2]); err != nil {
			doc.Errorf(at(port[0], port[1]), "must be host:port")
			return
		}
	}
	for section, files := range map[string][2]string{"temporal": {c.Temporal.CertFile, c.Temporal.KeyFile}, "fleet": {c.Fleet.CertFile, c.Fleet.KeyFile}} {
		if (files[0] == "") != (files[1] == "") {
			doc.Errorf(at(section), "cert_file and key_file go together")
		}
	}
	if c.Fleet.CertFile == "" && !onLoopback(c.Fleet.Listen) {
		doc.Errorf(at("fleet", "listen"), "is not on loopback, so it needs TLS: set fleet.cert_file and fleet.key_file")
	}
	if c.Fleet.Patience < minPatience {
		doc.Errorf(at("fleet", "patience"), "must be at least 1s")
	}
	if c.Worker.Name != "" && !IsName(c.Worker.Name) {
		doc.Errorf(at("worker", "name"), "a name has up to 100 letters, digits, -, _ and .")
	}
	if !c.IsWorker() {
		return
	}
	if c.IsController() {
		doc.Errorf(at("backend"), "a worker's backend is herdr or local: give the controller and each worker a home of their own")
	}
	u, err := url.Parse(c.Worker.Controller)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(u.Hostname())) {
		doc.Errorf(at("worker", "controller"), "must be https://host:port, or http:// on loopback")
	}
}

func onLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return isLoopback(host)
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// TemporalTLS is nil only for a server on loopback for which no credential is set.
func (c Config) TemporalTLS() (*tls.Config, error) {
	t := c.Temporal
	if onLoopback(t.Address) && t.CAFile+t.CertFile+t.APIKeyFile == "" {
		return nil, nil
	}
	return c.Home.tlsConfig(t.CAFile, t.CertFile, t.KeyFile)
}

// FleetTLS is the controller's certificate, or nil if it has none.
func (c Config) FleetTLS() (*tls.Config, error) {
	if c.Fleet.CertFile == "" {
		return nil, nil
	}
	return c.Home.tlsConfig("", c.Fleet.CertFile, c.Fleet.KeyFile)
}

// WorkerTLS is how a worker recognises its controller.
func (c Config) WorkerTLS() (*tls.Config, error) { return c.Home.tlsConfig(c.Worker.CAFile, "", "") }

func (h Home) tlsConfig(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		pem, err := os.ReadFile(h.Path(caFile))
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", h.Path(caFile))
		}
	}
	if certFile != "" {
		pair, err := tls.LoadX509KeyPair(h.Path(certFile), h.Path(keyFile))
		if err != nil {
			return nil, fmt.Errorf("the certificate %s: %w", h.Path(certFile), err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// SecretFiles lists the files that hold this host's credentials. They may lie outside the home.
func (c Config) SecretFiles() (paths []string) {
	for _, file := range []string{
		c.GitHub.PrivateKeyFile, c.GitHub.WebhookSecretFile, c.Notify.SecretFile, c.TypeSafe.KeyFile,
		c.Temporal.KeyFile, c.Temporal.APIKeyFile, c.Fleet.KeyFile, c.Fleet.TokenFile, c.Worker.TokenFile,
	} {
		if file != "" {
			paths = append(paths, c.Home.Path(file))
		}
	}
	return paths
}
