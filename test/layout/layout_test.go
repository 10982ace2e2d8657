// Package layout checks, from the source alone, the boundaries that the compiler and the linter can't.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

var positions = token.NewFileSet()

// sources parses the files below a directory, without tests and comments, and returns them by package directory.
func sources(t *testing.T, dir string) map[string][]*ast.File {
	packages := map[string][]*ast.File{}
	require.NoError(t, filepath.WalkDir(filepath.Join(root, dir), func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
		in := strings.TrimPrefix(filepath.Dir(name), root+"/")
		packages[in] = append(packages[in], file)
		return err
	}))
	require.NotEmpty(t, packages)
	return packages
}

func TestOnlyTheAddonsOwnPackagesNameThem(t *testing.T) {
	names := regexp.MustCompile(`(?i)coredns|corefile|kube-?dns|nodehosts|cert-?manager|clusterissuer`)
	allowed := regexp.MustCompile(`^internal/(addon/(coredns|certmanager|builtin)|cli|sandbox|fleettest|charttest|adopt/layouts)(/|$)`)
	// The table of well-known kinds has this one, so that the right to write it can be checked before its CRD exists.
	const knownKind = `"cert-manager.io/v1 ClusterIssuer"`
	for dir, files := range sources(t, "internal") {
		if allowed.MatchString(dir) {
			continue
		}
		for _, file := range files {
			for node := range ast.Preorder(file) {
				var text string
				switch node := node.(type) {
				case *ast.Ident:
					text = node.Name
				case *ast.BasicLit:
					text = node.Value
				}
				if names.MatchString(text) && text != knownKind {
					t.Errorf("%s: %s belongs behind addon.Addon", positions.Position(node.Pos()), text)
				}
			}
		}
	}
}

func TestThePublicPackagesExposeNoInternalType(t *testing.T) {
	internal := sources(t, "internal")
	for dir, files := range sources(t, "stacks") {
		assert.Empty(t, exposed(files, internal), dir)
	}

	constants, err := parser.ParseFile(positions, "plan.go", `package plan; const Block Severity = "block"; const Version = "v1"`, 0)
	require.NoError(t, err)
	internal["internal/plan"] = []*ast.File{constants}
	leaky, err := parser.ParseFile(positions, "leaky.go", `package leaky
import (
	"fleet/internal/plan"
	v "fleet/internal/values"
)
type Alias = v.Node
type Struct struct { Field []v.Path; private v.Kind; embedded }
type embedded struct { Promoted v.Origin }
func (Struct) Method() v.Problem
func (Struct) private() v.Kind
func Function(v.Chart)
var Variable = v.Merge
const Typed, Untyped = plan.Block, plan.Version`, 0)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"v.Node", "v.Path", "v.Origin", "v.Problem", "v.Chart", "v.Merge", "plan.Block"}, exposed([]*ast.File{leaky}, internal))
}

// exposed returns the internal names that a package's exported declarations mention. It counts the
// exported fields and methods of unexported types too, since embedding or returning one exposes them.
func exposed(files []*ast.File, internal map[string][]*ast.File) (found []string) {
	reachable := map[string]bool{}
	for known := -1; known != len(reachable); {
		known, found = len(reachable), nil
		public := func(name *ast.Ident) bool { return name.IsExported() || reachable[name.Name] }
		for _, file := range files {
			dirs := internalImports(file)
			var visit func(ast.Node) bool
			visit = func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.FuncDecl:
					if node.Name.IsExported() && (node.Recv == nil || public(receiverOf(node))) {
						ast.Inspect(node.Type, visit)
					}
					return false
				case *ast.TypeSpec:
					return public(node.Name)
				case *ast.ValueSpec:
					return slices.ContainsFunc(node.Names, (*ast.Ident).IsExported)
				case *ast.StructType:
					for _, field := range node.Fields.List {
						if len(field.Names) == 0 || slices.ContainsFunc(field.Names, (*ast.Ident).IsExported) {
							ast.Inspect(field.Type, visit)
						}
					}
					return false
				case *ast.SelectorExpr:
					if from, ok := node.X.(*ast.Ident); ok && dirs[from.Name] != "" && !isUntypedConstant(internal[dirs[from.Name]], node.Sel.Name) {
						found = append(found, from.Name+"."+node.Sel.Name)
					}
					return false
				case *ast.Ident:
					reachable[node.Name] = true
				}
				return true
			}
			ast.Inspect(file, visit)
		}
	}
	return found
}

// internalImports returns the directory of each internal package that a file imports, by its name there.
func internalImports(file *ast.File) map[string]string {
	dirs := map[string]string{}
	for _, imported := range file.Imports {
		dir := strings.TrimPrefix(strings.Trim(imported.Path.Value, `"`), "fleet/")
		name := path.Base(dir)
		if imported.Name != nil {
			name = imported.Name.Name
		}
		if strings.HasPrefix(dir, "internal/") {
			dirs[name] = dir
		}
	}
	return dirs
}

func receiverOf(method *ast.FuncDecl) *ast.Ident {
	for node := range ast.Preorder(method.Recv.List[0].Type) {
		if name, ok := node.(*ast.Ident); ok {
			return name
		}
	}
	return method.Name
}

func isUntypedConstant(files []*ast.File, name string) bool {
	for _, file := range files {
		for _, declaration := range file.Decls {
			group, ok := declaration.(*ast.GenDecl)
			if !ok || group.Tok != token.CONST {
				continue
			}
			for _, spec := range group.Specs {
				if value := spec.(*ast.ValueSpec); value.Names[0].Name == name && value.Type == nil && len(value.Values) == 1 {
					_, literal := value.Values[0].(*ast.BasicLit)
					return literal
				}
			}
		}
	}
	return false
}
