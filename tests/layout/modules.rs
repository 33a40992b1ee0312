//! No crate of the workspace has an import cycle between its modules.
//!
//! At each level of the module tree, the sibling modules must form an acyclic graph. A module includes its
//! descendants, and a path through a re-export counts for the module that defines the item. A module and its own
//! descendants may refer to each other, because they are one unit. Test modules are ignored.

use crate::workspace::list_packages;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// The segments of a path from the crate's root.
type ItemPath = Vec<String>;
/// For each module, the siblings that it imports from.
type Graph = BTreeMap<ItemPath, BTreeSet<ItemPath>>;

#[derive(Default)]
struct CrateIndex {
    modules: BTreeSet<ItemPath>,
    /// Each module, with a path that it contains.
    references: Vec<(ItemPath, ItemPath)>,
    /// The targets of `use` declarations, by the path of the name that they declare.
    imports: BTreeMap<ItemPath, ItemPath>,
}

impl CrateIndex {
    fn read_file(&mut self, file: &Path, module: &ItemPath) {
        let text =
            fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let directory = if module.is_empty() || file.ends_with("mod.rs") {
            file.with_file_name("")
        } else {
            file.with_extension("")
        };
        self.modules.insert(module.clone());
        self.read_tokens(text.parse().unwrap(), module, &directory);
    }

    /// Scans tokens instead of a syntax tree, so that it also finds the paths in the arguments of macros.
    fn read_tokens(&mut self, stream: TokenStream, module: &ItemPath, directory: &Path) {
        let tokens = Vec::from_iter(stream);
        let mut rest = &tokens[..];
        while let [token, tail @ ..] = rest {
            rest = match (token, tail) {
                // A module's tests may use the layers above it, such as the test kit.
                (
                    TokenTree::Group(attribute),
                    [TokenTree::Ident(keyword), _name, _body, tail @ ..],
                ) if keyword == "mod" && is_test_attribute(attribute) => tail,
                (TokenTree::Ident(keyword), [TokenTree::Ident(name), body, tail @ ..])
                    if keyword == "mod" =>
                {
                    self.read_child_module(&name.to_string(), body, module, directory);
                    tail
                }
                (TokenTree::Ident(keyword), _) if keyword == "use" => {
                    self.read_path(tail, module, module, true)
                }
                (TokenTree::Ident(_), _) if strip_separator(tail).is_some() => {
                    self.read_path(rest, module, module, false)
                }
                (TokenTree::Group(group), _) => {
                    self.read_tokens(group.stream(), module, directory);
                    tail
                }
                _ => tail,
            };
        }
    }

    fn read_child_module(
        &mut self,
        name: &str,
        body: &TokenTree,
        parent: &ItemPath,
        directory: &Path,
    ) {
        let module = [&parent[..], &[name.to_owned()]].concat();
        let file = directory.join(format!("{name}.rs"));
        if let TokenTree::Group(group) = body {
            self.modules.insert(module.clone());
            self.read_tokens(group.stream(), &module, &directory.join(name));
        } else if file.exists() {
            self.read_file(&file, &module);
        } else {
            self.read_file(&directory.join(name).join("mod.rs"), &module);
        }
    }

    /// Records the path or the `use` tree at the start of `tokens`, relative to `prefix`. Returns the remaining tokens.
    fn read_path<'a>(
        &mut self,
        tokens: &'a [TokenTree],
        module: &ItemPath,
        prefix: &ItemPath,
        is_use: bool,
    ) -> &'a [TokenTree] {
        match tokens {
            [TokenTree::Ident(segment), tail @ ..] => {
                let path = append_segment(prefix, &segment.to_string());
                if let Some(tail) = strip_separator(tail) {
                    return self.read_path(tail, module, &path, is_use);
                }
                if is_use {
                    self.imports
                        .insert(append_segment(module, &segment.to_string()), path.clone());
                }
                self.references.push((module.clone(), path));
                tail
            }
            [TokenTree::Group(group), tail @ ..] if group.delimiter() == Delimiter::Brace => {
                let items = Vec::from_iter(group.stream());
                for item in items.split(|token| token.to_string() == ",") {
                    self.read_path(item, module, prefix, is_use);
                }
                tail
            }
            _ => {
                self.references.push((module.clone(), prefix.clone()));
                tokens
            }
        }
    }

    /// Returns the module that defines the item at `path`, following re-exports.
    fn resolve_module(&self, path: &[String]) -> ItemPath {
        let mut module = ItemPath::new();
        for (index, segment) in path.iter().enumerate() {
            let child = append_segment(&module, segment);
            if self.modules.contains(&child) {
                module = child;
                continue;
            }
            return match self.imports.get(&child) {
                Some(target) if !target.starts_with(&child) => {
                    self.resolve_module(&[target, &path[index + 1..]].concat())
                }
                _ => module,
            };
        }
        module
    }

    fn build_graph(&self) -> Graph {
        let mut graph = Graph::new();
        for (source, path) in &self.references {
            let target = self.resolve_module(path);
            if let Some(depth) = source.iter().zip(&target).position(|(a, b)| a != b) {
                let siblings = graph.entry(source[..=depth].to_vec()).or_default();
                siblings.insert(target[..=depth].to_vec());
            }
        }
        graph
    }
}

fn is_test_attribute(group: &Group) -> bool {
    group.to_string().replace(' ', "") == "[cfg(test)]"
}

fn strip_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [TokenTree::Punct(a), TokenTree::Punct(b), tail @ ..]
            if a.as_char() == ':' && b.as_char() == ':' =>
        {
            Some(tail)
        }
        _ => None,
    }
}

fn append_segment(path: &[String], segment: &str) -> ItemPath {
    match segment {
        "crate" => Vec::new(),
        "self" => path.to_vec(),
        "super" => path[..path.len() - 1].to_vec(),
        name => [path, &[name.to_owned()]].concat(),
    }
}

/// Returns the imports that are part of a cycle, each as `a -> b`.
fn find_cyclic_imports(root_file: &Path) -> Vec<String> {
    let mut index = CrateIndex::default();
    index.read_file(root_file, &ItemPath::new());
    let graph = index.build_graph();
    let mut imports = Vec::new();
    for (source, targets) in &graph {
        for target in targets
            .iter()
            .filter(|target| is_reachable(&graph, target, source))
        {
            imports.push(format!("{} -> {}", source.join("::"), target.join("::")));
        }
    }
    imports
}

fn is_reachable(graph: &Graph, start: &ItemPath, goal: &ItemPath) -> bool {
    let mut visited = BTreeSet::new();
    let mut stack = vec![start];
    while let Some(module) = stack.pop() {
        if visited.insert(module) {
            stack.extend(graph.get(module).into_iter().flatten());
        }
    }
    visited.contains(goal)
}

#[test]
fn no_crate_has_a_module_cycle() {
    let mut cycles = BTreeMap::new();
    for package in list_packages() {
        for target in package.targets {
            let imports = find_cyclic_imports(&target.src_path);
            if !imports.is_empty() {
                cycles.insert(target.src_path, imports);
            }
        }
    }
    assert!(
        cycles.is_empty(),
        "these imports are part of a cycle: {cycles:#?}"
    );
}

fn find_cyclic_imports_in(source: &str) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("lib.rs"), source).unwrap();
    find_cyclic_imports(&directory.path().join("lib.rs"))
}

#[test]
fn the_check_finds_a_cycle_in_every_form_of_path() {
    for reference in [
        "use crate::a::A;",
        "use crate::{other, a::{self, A}};",
        "use super::a::*;",
        "use crate::A;",
        "mod inner { use super::super::a; }",
        "fn f() { println!(\"{}\", crate::a::A); }",
    ] {
        let source = format!("pub use a::A; mod a {{ use crate::b::B; }} mod b {{ {reference} }}");
        assert_eq!(
            find_cyclic_imports_in(&source),
            ["a -> b", "b -> a"],
            "{reference}"
        );
    }
}

#[test]
fn the_check_accepts_imports_in_one_direction() {
    let source = "mod a { use crate::{b::B, c::C}; } mod b { use crate::c::C; use std::a; } \
        mod c { /* crate::a */ #[cfg(test)] mod tests { use crate::a; } }";
    assert_eq!(find_cyclic_imports_in(source), Vec::<String>::new());
}
