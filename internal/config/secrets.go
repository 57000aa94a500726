package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"drover/internal/yamldoc"
)

// PrivateKey returns the App's key in PEM form, from DROVER_PRIVATE_KEY or its file.
func (c Config) PrivateKey() ([]byte, error) {
	key, err := c.secret("the App's private key", "DROVER_PRIVATE_KEY", c.GitHub.PrivateKeyFile)
	if err != nil {
		return nil, err
	}
	// Environment files often hold the key on one line, with \n for each break.
	return []byte(strings.ReplaceAll(key, `\n`, "\n") + "\n"), nil
}

// WebhookSecret returns the secret from DROVER_WEBHOOK_SECRET or its file. It is never empty.
func (c Config) WebhookSecret() (string, error) {
	return c.secret("the webhook secret", "DROVER_WEBHOOK_SECRET", c.GitHub.WebhookSecretFile)
}

// TypeSafeKey returns the API key from its file, or else TYPESAFE_API_KEY.
func (c Config) TypeSafeKey() (string, error) {
	if c.TypeSafe.KeyFile != "" {
		return c.Home.ReadSecret("the TypeSafe key", c.TypeSafe.KeyFile)
	}
	key := strings.TrimSpace(os.Getenv("TYPESAFE_API_KEY"))
	if key == "" {
		return "", errors.New("the host has no TypeSafe key: set typesafe.key_file or TYPESAFE_API_KEY")
	}
	return key, nil
}

func (c Config) secret(what, variable, file string) (string, error) {
	if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
		return value, nil
	}
	return c.Home.ReadSecret(what, file)
}

// ReadSecret returns a file's text without the white space around it. What
// names the secret in errors, and an empty file is one.
func (h Home) ReadSecret(what, file string) (string, error) {
	data, err := os.ReadFile(h.Path(file))
	secret, decodeErr := yamldoc.ReadText(data)
	if err = cmp.Or(err, decodeErr); err != nil {
		return "", fmt.Errorf("read %s: %w", what, err)
	}
	if secret = strings.TrimSpace(secret); secret == "" {
		return "", fmt.Errorf("%s is empty: put it in %s", what, h.Path(file))
	}
	return secret, nil
}
