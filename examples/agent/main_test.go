package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	require.Regexp(t, `(?s)\] cut\n.*model: recall\(.*model: The billing service waits 1750 ms\.\n$`, out.String())
}
