//! Checks chains and opens keys with AWS-LC, which rustls already links. It descends from OpenSSL, as the vendors'
//! clients do. No safe crate offers these functions without building a second library.

#![allow(unsafe_code, reason = "these are calls into a C library")]

use std::ffi::{CString, c_long};
use std::ptr::{null, null_mut};

use aws_lc_sys as c;
use rustls::CertificateError;
use rustls::pki_types::CertificateDer;

/// An object that is not null, with the function that frees it.
#[derive(Debug)]
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Owned<T> {
    /// `object` was just made by the library, and belongs to nobody else.
    fn new(object: *mut T, free: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        (!object.is_null()).then(|| Self(object, free))
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. What a failed call left in the thread's queue of errors is of no use.
        unsafe {
            (self.1)(self.0);
            c::ERR_clear_error();
        }
    }
}

fn certificate(der: &[u8]) -> Option<Owned<c::X509>> {
    // SAFETY: it reads no more than the slice, and keeps no pointer into it.
    Owned::new(unsafe { c::d2i_X509(null_mut(), &mut der.as_ptr(), der.len() as c_long) }, c::X509_free)
}

/// The certificates that are trusted.
#[derive(Debug)]
pub(super) struct Authorities(Owned<c::X509_STORE>);

// SAFETY: a store belongs to no thread.
unsafe impl Send for Authorities {}
// SAFETY: only `&mut self` changes it, and the library lets many threads verify against one store.
unsafe impl Sync for Authorities {}

impl Authorities {
    /// One that cannot be read is left out, and so not trusted.
    pub(super) fn new(certificates: &[CertificateDer<'_>]) -> Self {
        // SAFETY: it takes no arguments.
        let store =
            Owned::new(unsafe { c::X509_STORE_new() }, c::X509_STORE_free).expect("there is memory for a store");
        for trusted in certificates.iter().filter_map(|der| certificate(der)) {
            // SAFETY: both are alive, and the store takes a reference of its own.
            unsafe { c::X509_STORE_add_cert(store.0, trusted.0) };
        }
        Self(store)
    }

    /// From then on, each certificate of a chain needs a current list from its issuer.
    pub(super) fn add_revocations(&mut self, der: &[u8]) -> Option<()> {
        // SAFETY: as in `certificate` and `new`.
        unsafe {
            let list =
                Owned::new(c::d2i_X509_CRL(null_mut(), &mut der.as_ptr(), der.len() as c_long), c::X509_CRL_free)?;
            c::X509_STORE_set_flags(self.0.0, (c::X509_V_FLAG_CRL_CHECK | c::X509_V_FLAG_CRL_CHECK_ALL) as _);
            (c::X509_STORE_add_crl(self.0.0, list.0) == 1).then_some(())
        }
    }

    /// Checks a server's chain: signatures, dates, purposes and constraints. With `may_be_partial`, it need not end
    /// in a root.
    pub(super) fn verify(
        &self,
        own: &[u8],
        chain: &[CertificateDer<'_>],
        may_be_partial: bool,
    ) -> Result<(), CertificateError> {
        Err(match self.outcome(own, chain, may_be_partial).ok_or(CertificateError::BadEncoding)? {
            c::X509_V_OK => return Ok(()),
            c::X509_V_ERR_CERT_HAS_EXPIRED => CertificateError::Expired,
            c::X509_V_ERR_CERT_NOT_YET_VALID => CertificateError::NotValidYet,
            c::X509_V_ERR_CERT_REVOKED => CertificateError::Revoked,
            c::X509_V_ERR_UNABLE_TO_GET_CRL | c::X509_V_ERR_CRL_HAS_EXPIRED => {
                CertificateError::UnknownRevocationStatus
            }
            c::X509_V_ERR_INVALID_PURPOSE => CertificateError::InvalidPurpose,
            c::X509_V_ERR_CERT_SIGNATURE_FAILURE => CertificateError::BadSignature,
            c::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT
            | c::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY
            | c::X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE
            | c::X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT
            | c::X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN => CertificateError::UnknownIssuer,
            _ => CertificateError::ApplicationVerificationFailure,
        })
    }

    fn outcome(&self, own: &[u8], chain: &[CertificateDer<'_>], may_be_partial: bool) -> Option<i32> {
        let (own, chain) = (certificate(own)?, chain.iter().map(|der| certificate(der)).collect::<Option<Vec<_>>>()?);
        // SAFETY: the stack and the context only borrow the certificates, and are freed before them.
        unsafe {
            let stack = Owned::new(c::OPENSSL_sk_new_null(), c::OPENSSL_sk_free)?;
            let context = Owned::new(c::X509_STORE_CTX_new(), c::X509_STORE_CTX_free)?;
            let is_ready = chain.iter().all(|other| c::OPENSSL_sk_push(stack.0, other.0.cast()) != 0)
                && c::X509_STORE_CTX_init(context.0, self.0.0, own.0, stack.0.cast()) == 1
                && c::X509_STORE_CTX_set_default(context.0, c"ssl_server".as_ptr()) == 1;
            is_ready.then_some(())?;
            c::X509_STORE_CTX_set_flags(context.0, if may_be_partial { c::X509_V_FLAG_PARTIAL_CHAIN as _ } else { 0 });
            match c::X509_verify_cert(context.0) {
                1 => Some(c::X509_V_OK),
                _ => Some(c::X509_STORE_CTX_get_error(context.0)).filter(|code| *code != c::X509_V_OK),
            }
        }
    }
}

/// The key in `pem`, as PKCS #8 that is not encrypted.
pub(super) fn private_key(pem: &[u8], password: &str) -> Option<Vec<u8>> {
    let (password, mut start, mut length) = (CString::new(password).ok()?, null(), 0);
    // SAFETY: `input` only reads the slice. With a password, even an empty one, nothing is asked on a terminal. The
    // contents are copied while `output` lives.
    unsafe {
        let input = Owned::new(c::BIO_new_mem_buf(pem.as_ptr().cast(), pem.len() as _), c::BIO_vfree)?;
        let key = c::PEM_read_bio_PrivateKey(input.0, null_mut(), None, password.as_ptr().cast_mut().cast());
        let (key, output) = (Owned::new(key, c::EVP_PKEY_free)?, Owned::new(c::BIO_new(c::BIO_s_mem()), c::BIO_vfree)?);
        let is_written = c::i2d_PKCS8PrivateKeyInfo_bio(output.0, key.0) == 1
            && c::BIO_mem_contents(output.0, &mut start, &mut length) == 1;
        is_written.then(|| std::slice::from_raw_parts(start, length).to_vec())
    }
}
