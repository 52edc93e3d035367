package winnowotel_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// Spans and metrics are tested with OpenTelemetry's SDK in bench/otel, so that
// this module does not require it.

func linked(t *testing.T, packages ...string) string {
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestOnlyThisPackageLinksOpenTelemetry(t *testing.T) {
	others := linked(t, "..", "../winnowhttp", "../store", "../memory")
	require.NotContains(t, others, "opentelemetry")
	require.NotContains(t, others, "jsonschema")
	own := linked(t, ".")
	require.Contains(t, own, "go.opentelemetry.io/otel/trace")
	require.NotContains(t, own, "go.opentelemetry.io/otel/sdk")
}
