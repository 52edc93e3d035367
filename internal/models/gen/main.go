// Command gen writes catalogue.tsv from the models.dev catalogue.
//
//	go run ./gen SOURCE
//
// SOURCE is the path of the catalogue's api.json, or an npm package whose
// getModels function returns the same, which needs npm and node.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// makers are the providers that serve their own models. A reseller's limits
// hold for that reseller only.
var makers = []string{"anthropic", "google", "mistral", "openai", "perplexity", "xai"}

type catalogue map[string]struct {
	Models map[string]struct {
		OpenWeights bool `json:"open_weights"`
		Limit       struct{ Context, Input, Output int }
	}
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: gen api.json | gen NPM-PACKAGE")
	}
	if err := generate(os.Args[1], "catalogue.tsv"); err != nil {
		log.Fatal(err)
	}
}

func generate(source, target string) error {
	read, label := readPackage, source
	if filepath.Ext(source) == ".json" {
		read, label = os.ReadFile, filepath.Base(source)
	}
	data, err := read(source)
	if err != nil {
		return fmt.Errorf("reading %s: %w", source, err)
	}
	var providers catalogue
	if err := json.Unmarshal(data, &providers); err != nil {
		return fmt.Errorf("reading %s: %w", source, err)
	}

	var table strings.Builder
	fmt.Fprintf(&table, "# Generated from the models.dev catalogue (MIT licence) in %s. DO NOT EDIT.\n", label)
	table.WriteString("# name\twindow\tinput cap\treply\n")
	for _, maker := range makers {
		models := providers[maker].Models
		if len(models) == 0 {
			return fmt.Errorf("%s has no models of %s", source, maker)
		}
		for _, name := range slices.Sorted(maps.Keys(models)) {
			if m := models[name]; !m.OpenWeights && m.Limit.Context > 0 {
				fmt.Fprintf(&table, "%s\t%d\t%d\t%d\n", name, m.Limit.Context, m.Limit.Input, m.Limit.Output)
			}
		}
	}
	return os.WriteFile(target, []byte(table.String()), 0o644)
}

// readPackage installs an npm package in a temporary directory and prints its
// catalogue.
func readPackage(spec string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "models")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	install := exec.Command("npm", "install", "--ignore-scripts", "--no-audit", "--prefix", dir, "catalogue@npm:"+spec)
	install.Stderr = os.Stderr
	if err := install.Run(); err != nil {
		return nil, err
	}
	node := exec.Command("node", "--input-type=module", "--eval",
		`import {getModels} from "catalogue"; console.log(JSON.stringify(getModels()))`)
	node.Dir, node.Stderr = dir, os.Stderr
	return node.Output()
}
