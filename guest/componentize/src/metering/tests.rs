use wasmparser::{Operator, Parser, Payload, Validator};

use super::rewrite;

/// For each of these functions, and then each wrapper: how many calls to the host it has once it is metered.
fn reports(functions: &str) -> Vec<usize> {
    let module = format!(
        r#"(module (import "host" "read" (func $read)) (memory 1) (table 1 funcref) (global (mut i32) (i32.const 0))
           (func (export "chunked_copy") (param i32 i32 i32) (memory.copy (local.get 0) (local.get 1) (local.get 2)))
           (func (export "chunked_fill") (param i32 i32 i32) (memory.fill (local.get 0) (local.get 1) (local.get 2)))
           {functions})"#
    );
    let metered = rewrite(&wat::parse_str(module).unwrap()).unwrap();
    Validator::new().validate_all(&metered).unwrap();
    let bodies = Parser::new(0).parse_all(&metered).filter_map(|payload| match payload.unwrap() {
        Payload::CodeSectionEntry(body) => Some(body.get_operators_reader().unwrap().into_iter().flatten()),
        _ => None,
    });
    let mut counts =
        bodies.map(|body| body.filter(|call| matches!(call, Operator::Call { function_index: 1 })).count());
    assert_eq!([counts.next(), counts.next()], [Some(1); 2], "each chunk is charged for");
    counts.collect()
}

#[test]
fn whatever_can_repeat_is_charged_and_nothing_else() {
    for (functions, expected) in [
        ("(func $a (call $b) (call $b) (call $read)) (func $b)", &[0, 0][..]),
        ("(func (loop (loop (br 1))))", &[2]),
        ("(func (call_indirect (i32.const 0)))", &[1]),
        ("(func $a (call $a))", &[1]),
        ("(func $a (return_call $a))", &[1]),
        ("(func $a (call $b)) (func $b (call $c)) (func $c (call $a)) (func (call $c))", &[0, 0, 1, 0]),
        ("(func $a (call $b) (call $c)) (func $b (call $c)) (func $c (call $b))", &[0, 1, 0]),
        (r#"(func (export "run") (param i64) (result i64) (local.get 0))"#, &[0, 1]),
        (r#"(func (export "cabi_post_run"))"#, &[0, 0]),
    ] {
        assert_eq!(reports(functions), expected, "{functions}");
    }
}
