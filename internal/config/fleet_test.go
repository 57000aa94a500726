package config_test

import (
	"os"
	"strings"
	"testing"

	"drover/internal/config"
)

func TestLinksOffLoopbackUseTLS(t *testing.T) {
	load := func(text string) (config.Config, error) {
		home := config.Home(t.TempDir())
		if err := os.WriteFile(home.ConfigFile(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return config.Load(home)
	}
	for text, want := range map[string]string{
		"fleet: { listen: ':7778' }":                                     "needs TLS",
		"fleet: { cert_file: cert.pem }":                                 "go together",
		"worker: { controller: 'http://drover.example:7778' }":           "must be https",
		"worker: { controller: 'http://[::1]:7778' }\nbackend: temporal": "a home of their own",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	for address, want := range map[string]bool{"localhost:7233": false, "temporal.example:7233": true} {
		cfg, err := load("temporal: { address: '" + address + "' }")
		if secure, tlsErr := cfg.TemporalTLS(); err != nil || tlsErr != nil || (secure != nil) != want {
			t.Errorf("%s: TLS is %v (%v, %v)", address, secure, err, tlsErr)
		}
	}
}
