package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGenerate(t *testing.T) {
	dir := t.TempDir()
	source, target := filepath.Join(dir, "api.json"), filepath.Join(dir, "catalogue.tsv")
	providers := []string{`"reseller": {"models": {"resold": {"limit": {"context": 1}}}}`}
	write := func() {
		require.NoError(t, os.WriteFile(source, []byte("{"+strings.Join(providers, ",")+"}"), 0o600))
	}
	write()
	require.ErrorContains(t, generate(source, target), "no models of anthropic")

	var want string
	for _, maker := range makers {
		providers = append(providers, `"`+maker+`": {"models": {
			"open": {"open_weights": true, "limit": {"context": 9}},
			"`+maker+`-1": {"limit": {"context": 400, "input": 272, "output": 128}}}}`)
		want += maker + "-1\t400\t272\t128\n"
	}
	write()
	require.NoError(t, generate(source, target))
	table, err := os.ReadFile(target)
	require.NoError(t, err)
	_, rows, _ := strings.Cut(string(table), "reply\n")
	require.Equal(t, want, rows)
}
