# cpack runs this on the staged files, whose folders were made under the builder's umask.
execute_process(COMMAND chmod -R go+rX,go-w ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
