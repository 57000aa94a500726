package backend_test

import (
	"testing"

	"drover/internal/backend"
	"drover/internal/backend/backendtest"
)

func TestLocal(t *testing.T) {
	backendtest.Run(t, func(*testing.T) backend.Backend { return backend.Local{} })
}
