//! The few functions of libduckdb that are needed: <https://duckdb.org/docs/stable/clients/c/api>.
//!
//! The process runs one statement, so only chunks are ever freed.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;
use std::ptr::null_mut;

use libloading::Library;

use crate::engine::duckdb::failure::Failure;
use crate::input::Param;

pub(super) type Handle = *mut c_void;
type Text = *const c_char;

const SUCCESS: u32 = 0;
const SELECT_STATEMENT: u32 = 1;
const EXPLAIN_STATEMENT: u32 = 4;

/// `duckdb_result`, whose fields are all private.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct RawResult([usize; 6]);

macro_rules! functions {
    ($(fn $name:ident($($kind:ty),*) $(-> $output:ty)?;)*) => {
        pub(super) struct Api {
            pub(super) library: Library,
            $(pub(super) $name: unsafe extern "C" fn($($kind),*) $(-> $output)?,)*
        }

        impl Api {
            pub(super) fn load(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: the operator names the library, and each signature is that of duckdb.h.
                unsafe {
                    let library = Library::new(path)?;
                    Ok(Self { $($name: *library.get(concat!("duckdb_", stringify!($name)))?,)* library })
                }
            }
        }
    };
}

functions! {
    fn create_config(*mut Handle) -> u32;
    fn set_config(Handle, Text, Text) -> u32;
    fn open_ext(Text, *mut Handle, Handle, *mut Text) -> u32;
    fn connect(Handle, *mut Handle) -> u32;
    fn interrupt(Handle);
    fn query(Handle, Text, *mut RawResult) -> u32;
    fn prepare(Handle, Text, *mut Handle) -> u32;
    fn prepare_error(Handle) -> Text;
    fn prepared_statement_type(Handle) -> u32;
    fn nparams(Handle) -> u64;
    fn bind_null(Handle, u64) -> u32;
    fn bind_boolean(Handle, u64, bool) -> u32;
    fn bind_int32(Handle, u64, i32) -> u32;
    fn bind_int64(Handle, u64, i64) -> u32;
    fn bind_double(Handle, u64, f64) -> u32;
    fn bind_varchar_length(Handle, u64, *const u8, u64) -> u32;
    fn bind_blob(Handle, u64, *const u8, u64) -> u32;
    fn execute_prepared_streaming(Handle, *mut RawResult) -> u32;
    fn result_error(*mut RawResult) -> Text;
    fn column_count(*mut RawResult) -> u64;
    fn column_name(*mut RawResult, u64) -> Text;
    fn column_logical_type(*mut RawResult, u64) -> Handle;
    fn fetch_chunk(RawResult) -> Handle;
    fn destroy_data_chunk(*mut Handle);
    fn data_chunk_get_size(Handle) -> u64;
    fn data_chunk_get_vector(Handle, u64) -> Handle;
    fn vector_get_data(Handle) -> *const u8;
    fn vector_get_validity(Handle) -> *const u64;
    fn list_vector_get_child(Handle) -> Handle;
    fn array_vector_get_child(Handle) -> Handle;
    fn struct_vector_get_child(Handle, u64) -> Handle;
    fn get_type_id(Handle) -> u32;
    fn logical_type_get_alias(Handle) -> Text;
    fn decimal_width(Handle) -> u8;
    fn decimal_scale(Handle) -> u8;
    fn decimal_internal_type(Handle) -> u32;
    fn enum_internal_type(Handle) -> u32;
    fn enum_dictionary_size(Handle) -> u32;
    fn enum_dictionary_value(Handle, u64) -> Text;
    fn list_type_child_type(Handle) -> Handle;
    fn array_type_child_type(Handle) -> Handle;
    fn array_type_array_size(Handle) -> u64;
    fn struct_type_child_count(Handle) -> u64;
    fn struct_type_child_name(Handle, u64) -> Text;
    fn struct_type_child_type(Handle, u64) -> Handle;
    fn get_varchar(Handle) -> Text;
}

pub(super) struct Connection {
    api: Api,
    handle: Handle,
}

// SAFETY: a second thread only calls `duckdb_interrupt`, which is made for that.
unsafe impl Sync for Connection {}
// SAFETY: a connection is not tied to the thread that opened it.
unsafe impl Send for Connection {}

/// A statement that is running.
pub(super) struct Stream<'a> {
    pub(super) api: &'a Api,
    pub(super) result: RawResult,
}

impl Connection {
    /// Without a file, the database is empty and in memory.
    pub(super) fn open(library: &Path, file: Option<&str>, options: &[(&str, String)]) -> Result<Self, Failure> {
        let api = Api::load(library).map_err(|error| Failure::Library(format!("{error:?}")))?;
        let file = c_string(file.unwrap_or_default().as_bytes());
        let (mut config, mut database, mut handle, mut error) = (null_mut(), null_mut(), null_mut(), std::ptr::null());
        // SAFETY: each handle comes from the call before, and the strings outlive the calls.
        unsafe {
            (api.create_config)(&raw mut config);
            for (name, value) in options {
                if (api.set_config)(config, c_string(name.as_bytes()).as_ptr(), c_string(value.as_bytes()).as_ptr())
                    != SUCCESS
                {
                    return Err(Failure::Library(format!("it does not take the option {name}")));
                }
            }
            if (api.open_ext)(file.as_ptr(), &raw mut database, config, &raw mut error) != SUCCESS
                || (api.connect)(database, &raw mut handle) != SUCCESS
            {
                return Err(Failure::Opening(text(error)));
            }
        }
        Ok(Self { api, handle })
    }

    pub(super) fn interrupt(&self) {
        // SAFETY: the connection is never closed.
        unsafe { (self.api.interrupt)(self.handle) }
    }

    /// For statements of our own.
    pub(super) fn execute(&self, sql: &str) -> Result<(), String> {
        let mut result = RawResult::default();
        // SAFETY: the connection is open, and the result is filled in whether or not the query succeeds.
        unsafe {
            match (self.api.query)(self.handle, c_string(sql.as_bytes()).as_ptr(), &raw mut result) {
                SUCCESS => Ok(()),
                _ => Err(text((self.api.result_error)(&raw mut result))),
            }
        }
    }

    /// Read-only mode still lets COPY write to an allowed path, so only a query is run.
    pub(super) fn select(&self, sql: &str, params: &[Param]) -> Result<Stream<'_>, Failure> {
        let (api, mut statement, mut result) = (&self.api, null_mut(), RawResult::default());
        // SAFETY: the connection is open, and the statement and result are filled in even on failure.
        // DuckDB copies what is bound.
        unsafe {
            if (api.prepare)(self.handle, c_string(sql.as_bytes()).as_ptr(), &raw mut statement) != SUCCESS {
                return Err(Failure::Query(text((api.prepare_error)(statement))));
            }
            // EXPLAIN ANALYZE runs its statement, whose type cannot be asked for.
            let has_any = |words: &[&str]| words.iter().any(|word| crate::schema::is_written_in(word, sql));
            let may_write = || has_any(&["analyze", "analyse"]) && has_any(&["copy", "export", "attach"]);
            match (api.prepared_statement_type)(statement) {
                SELECT_STATEMENT => {}
                EXPLAIN_STATEMENT if !may_write() => {}
                _ => return Err(Failure::NotARead),
            }
            let expected = (api.nparams)(statement) as usize;
            if expected != params.len() {
                return Err(Failure::ExpectsParams(expected));
            }
            // One that cannot be bound stays without a value, which running the statement then reports.
            for (place, param) in (1..).zip(params) {
                match param {
                    Param::Null => (api.bind_null)(statement, place),
                    Param::Bool(truth) => (api.bind_boolean)(statement, place, *truth),
                    Param::Integer(number) => match i32::try_from(*number) {
                        Ok(narrow) => (api.bind_int32)(statement, place, narrow),
                        Err(_) => (api.bind_int64)(statement, place, *number),
                    },
                    Param::Real(number) => (api.bind_double)(statement, place, *number),
                    Param::Text(text) => (api.bind_varchar_length)(statement, place, text.as_ptr(), text.len() as u64),
                    Param::Blob(bytes) => (api.bind_blob)(statement, place, bytes.as_ptr(), bytes.len() as u64),
                };
            }
            if (api.execute_prepared_streaming)(statement, &raw mut result) != SUCCESS {
                return Err(Failure::Query(text((api.result_error)(&raw mut result))));
            }
        }
        Ok(Stream { api, result })
    }
}

/// The host lets no NUL through, and an empty statement does nothing.
fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes).unwrap_or_default()
}

/// # Safety
/// `pointer` must be null or a C string.
pub(super) unsafe fn text(pointer: Text) -> String {
    // SAFETY: as required above.
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}
