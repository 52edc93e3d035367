package winnow_test

import (
	"bytes"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers lists the root's source files, lowest first. docs/design.md explains them.
var layers = []struct {
	name  string
	files string
}{
	{"messages", "message.go ref.go report.go"},
	{"rules", "rules.go pairs.go repair.go roles.go"},
	{"counting", "options.go tokens.go state.go"},
	{"engine", "strategy.go engine.go replay.go cut.go assemble.go shrink.go archive.go record.go"},
	{"strategies", "window.go selective.go evict.go fold.go auto.go compaction.go"},
}

func layerOf(file string) int {
	for i, layer := range layers {
		if slices.Contains(strings.Fields(layer.files), file) {
			return i
		}
	}
	return -1
}

// exportData opens what the compiler wrote of the root's dependencies.
func exportData(t *testing.T) importer.Lookup {
	out, err := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", ".").Output()
	require.NoError(t, err)
	files := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	return func(path string) (io.ReadCloser, error) { return os.Open(files[path]) }
}

// checkRoot resolves the names in the root's source.
func checkRoot(t *testing.T) (*token.FileSet, *types.Package, *types.Info) {
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	fset := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			require.GreaterOrEqual(t, layerOf(name), 0, "%s is in no layer", name)
			file, err := parser.ParseFile(fset, name, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			files = append(files, file)
		}
	}
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	config := types.Config{Importer: importer.ForCompiler(fset, "gc", exportData(t))}
	pkg, err := config.Check("winnow", fset, files, info)
	require.NoError(t, err)
	return fset, pkg, info
}

func TestLayers(t *testing.T) {
	fset, pkg, info := checkRoot(t)
	strategies := len(layers) - 1
	var faults []string
	for use, object := range info.Uses {
		if object.Pkg() != pkg {
			continue
		}
		user, owner := fset.Position(use.Pos()).Filename, fset.Position(object.Pos()).Filename
		switch from, to := layerOf(user), layerOf(owner); {
		case to > from:
			faults = append(faults, user+" uses "+object.Name()+" of "+owner+", which is in a higher layer")
		case from == strategies && to < from && !object.Exported():
			faults = append(faults, user+" uses "+object.Name()+" of "+owner+", which no user's strategy could")
		}
	}
	slices.Sort(faults)
	if len(faults) > 0 {
		t.Error("\n" + strings.Join(slices.Compact(faults), "\n"))
	}

	const maxExported = 66
	exported := slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.TypeName, *types.Func:
			return !object.Exported()
		}
		return true
	})
	assert.LessOrEqual(t, len(exported), maxExported, "exported types and functions")
}

func TestTheRootIsSmall(t *testing.T) {
	const maxSources, maxFiles, maxLines = 24, 38, 500
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	sources := 0
	for _, name := range names {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.LessOrEqual(t, bytes.Count(data, []byte("\n")), maxLines, "lines in %s", name)
		if !strings.HasSuffix(name, "_test.go") {
			sources++
		}
	}
	assert.LessOrEqual(t, sources, maxSources, "source files")
	assert.LessOrEqual(t, len(names), maxFiles, "Go files")
}
